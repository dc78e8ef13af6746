// The layout for a link without -T: one image at 0x10000, as simulators and proxy kernels load it.
#include "arch/riscv/link/riscv.h"
#include "script/default_parts.h"

// clang-format off
static const char SCRIPT[] =
    "ENTRY(_start)\n"
    "SECTIONS {\n"
    "  PROVIDE(__executable_start = SEGMENT_START(\"text-segment\", 0x10000));\n"
    "  . = SEGMENT_START(\"text-segment\", 0x10000) + SIZEOF_HEADERS;\n"
    SCRIPT_CODE_AND_CONSTANTS
    SCRIPT_EXCEPTIONS_AND_NOTES
    "  . = DATA_SEGMENT_ALIGN(CONSTANT(MAXPAGESIZE), CONSTANT(COMMONPAGESIZE));\n"
    "  .tdata : { PROVIDE_HIDDEN(__tdata_start = .); *(.tdata .tdata.*) }\n"
    "  .tbss : { *(.tbss .tbss.*) }\n"
    "  .preinit_array : {\n"
    "    PROVIDE_HIDDEN(__preinit_array_start = .);\n"
    "    KEEP(*(.preinit_array))\n"
    "    PROVIDE_HIDDEN(__preinit_array_end = .);\n"
    "  }\n"
    "  .init_array : {\n"
    "    PROVIDE_HIDDEN(__init_array_start = .);\n"
    "    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) SORT_BY_INIT_PRIORITY(.ctors.*)))\n"
    "    KEEP(*(.init_array EXCLUDE_FILE(*crtbegin*.o *crtend*.o) .ctors))\n"
    "    PROVIDE_HIDDEN(__init_array_end = .);\n"
    "  }\n"
    "  .fini_array : {\n"
    "    PROVIDE_HIDDEN(__fini_array_start = .);\n"
    "    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) SORT_BY_INIT_PRIORITY(.dtors.*)))\n"
    "    KEEP(*(.fini_array EXCLUDE_FILE(*crtbegin*.o *crtend*.o) .dtors))\n"
    "    PROVIDE_HIDDEN(__fini_array_end = .);\n"
    "  }\n"
    "  .ctors : { KEEP(*(.ctors)) }\n"
    "  .dtors : { KEEP(*(.dtors)) }\n"
    "  .data.rel.ro : { *(.data.rel.ro.local*) *(.data.rel.ro .data.rel.ro.*) }\n"
    "  .got : { *(.got) }\n"
    "  .data : { __DATA_BEGIN__ = .; *(.data .data.* .gnu.linkonce.d.*) }\n"
    "  .sdata : {\n"
    "    __SDATA_BEGIN__ = .;\n"
    "    *(.srodata.cst16) *(.srodata.cst8) *(.srodata.cst4) *(.srodata.cst2)\n"
    "    *(.srodata .srodata.*) *(.sdata .sdata.* .gnu.linkonce.s.*)\n"
    "  }\n"
    "  _edata = .; PROVIDE(edata = .);\n"
    "  . = ALIGN(ALIGNOF(NEXT_SECTION));\n"
    "  __bss_start = .;\n"
    "  .sbss : { *(.sbss .sbss.* .gnu.linkonce.sb.*) }\n"
    "  .bss : { *(.bss .bss.* .gnu.linkonce.b.*) *(COMMON) . = ALIGN(. != 0 ? %d : 1); }\n"
    "  . = ALIGN(%d);\n"
    "  __BSS_END__ = .;\n"
    "  __global_pointer$ =\n"
    "    MIN(__SDATA_BEGIN__ + 0x800, MAX(__DATA_BEGIN__ + 0x800, __BSS_END__ - 0x800));\n"
    "  _end = .; PROVIDE(end = .);\n"
    "  .comment 0 (INFO) : { *(.comment) LINKER_VERSION }\n"
    "}\n";
// clang-format on

const char *riscv_default_script(Link *link) {
  int word = link->target->is_64bit ? 8 : 4;
  return arena_format(link->arena, SCRIPT, word, word);
}

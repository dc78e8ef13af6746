// The layout without -T: all in one memory from 0x8000, with the symbols that newlib's start-up
// code and libgcc's unwinder expect.
#include "arch/arm/link/arm.h"
#include "script/default_parts.h"

#define BOUNDED(name, contents)                                                                    \
  "PROVIDE_HIDDEN(__" name "_start = .); " contents " PROVIDE_HIDDEN(__" name "_end = .);"

// crtbegin.o and crtend.o hold the two ends of these lists.
#define OLD_LIST(name)                                                                             \
  "  ." name " : { KEEP(*crtbegin.o(." name ")) KEEP(*crtbegin?.o(." name "))\n"                   \
  "    KEEP(*(EXCLUDE_FILE(*crtend.o *crtend?.o) ." name "))\n"                                    \
  "    KEEP(*(SORT(." name ".*))) KEEP(*(." name ")) }\n"

#define ARRAY(name, old_name)                                                                      \
  "  ." name " : { " BOUNDED(                                                                      \
      name, "KEEP(*(SORT_BY_INIT_PRIORITY(." name ".*) SORT_BY_INIT_PRIORITY(." old_name ".*)))\n" \
            "    KEEP(*(." name                                                                    \
            " EXCLUDE_FILE(*crtbegin.o *crtbegin?.o *crtend.o *crtend?.o) ." old_name "))") " }\n"

// clang-format off
static const char script[] =
    "OUTPUT_FORMAT(elf32-littlearm)\n"
    "OUTPUT_ARCH(arm)\n"
    "ENTRY(_start)\n"
    "SECTIONS {\n"
    "  . = SEGMENT_START(\"text-segment\", 0x8000);\n"
    "  PROVIDE(__executable_start = .);\n"
    SCRIPT_CODE_AND_CONSTANTS
    "  .ARM.extab : { *(.ARM.extab* .gnu.linkonce.armextab.*) }\n"
    "  .ARM.exidx : { " BOUNDED("exidx", "*(.ARM.exidx* .gnu.linkonce.armexidx.*)") " }\n"
    SCRIPT_EXCEPTIONS_AND_NOTES
    "\n"
    "  . = ALIGN(CONSTANT(MAXPAGESIZE)) + (. & (CONSTANT(MAXPAGESIZE) - 1));\n"
    "  .tdata : { PROVIDE_HIDDEN(__tdata_start = .); *(.tdata .tdata.*) }\n"
    "  .tbss : { *(.tbss .tbss.*) *(.tcommon) }\n"
    "  .preinit_array : { " BOUNDED("preinit_array", "KEEP(*(.preinit_array))") " }\n"
    ARRAY("init_array", "ctors")
    ARRAY("fini_array", "dtors")
    OLD_LIST("ctors")
    OLD_LIST("dtors")
    "  .data.rel.ro : { *(.data.rel.ro.local*) *(.data.rel.ro .data.rel.ro.*) }\n"
    "  .got : { *(.got) }\n"
    "  .data : { __data_start = .; *(.data .data.* .gnu.linkonce.d.*) }\n"
    "  _edata = .; PROVIDE(edata = .);\n"
    "  .persistent : ALIGN(4) {\n"
    "    PROVIDE(__persistent_start = .);\n"
    "    *(.persistent .persistent.*)\n"
    "    . = ALIGN(4); PROVIDE(__persistent_end = .);\n"
    "  }\n"
    "  . = ALIGN(ALIGNOF(NEXT_SECTION));\n"
    "  __bss_start = .; __bss_start__ = .;\n"
    "  .bss : { *(.bss .bss.* .gnu.linkonce.b.*) *(COMMON) . = ALIGN(. != 0 ? 4 : 1); }\n"
    "  _bss_end__ = .; __bss_end__ = .;\n"
    "  .noinit (NOLOAD) : ALIGN(4) {\n"
    "    PROVIDE(__noinit_start = .);\n"
    "    *(.noinit .noinit.*)\n"
    "    . = ALIGN(4); PROVIDE(__noinit_end = .);\n"
    "  }\n"
    "  . = ALIGN(4);\n"
    "  __end__ = .; _end = .; PROVIDE(end = .);\n"
    "  .stack 0x80000 : { _stack = .; *(.stack) }\n"
    "  .comment 0 (INFO) : { *(.comment) LINKER_VERSION }\n"
    "  /DISCARD/ : { *(.note.GNU-stack) *(.gnu_debuglink) *(.gnu.lto_*) }\n"
    "}\n";
// clang-format on

const char *arm_default_script(Link *link) {
  (void)link;
  return script;
}

// The built-in script. AVR has separate address spaces, which ELF files show at fixed offsets:
// flash at 0, RAM at 0x800000, and the EEPROM, fuses, locks and signatures 64 KiB apart after it.
#include "arch/avr/avr.h"

// avr-libc's start-up object defines these for the device, so the family only gives defaults.
static void put_parameter(Buffer *out, const char *name, uint32_t value) {
  put_format(out, "__%s__ = DEFINED(__%s__) ? __%s__ : %#x;\n", name, name, name, value);
}

static const char *fuse_region(const AvrFamily *family) {
  return family->features & AVR_REDUCED ? "config" : "fuse";
}

static void put_memory(Buffer *out, const AvrFamily *family) {
  bool reduced = family->features & AVR_REDUCED;
  put_parameter(out, "TEXT_REGION_ORIGIN", 0);
  put_parameter(out, "DATA_REGION_ORIGIN", AVR_DATA_SPACE + family->ram_origin);
  put_parameter(out, "TEXT_REGION_LENGTH", family->flash_kib * 1024);
  put_parameter(out, "DATA_REGION_LENGTH", family->ram_length);
  if (!reduced) put_parameter(out, "EEPROM_REGION_LENGTH", 0x10000);
  put_parameter(out, "FUSE_REGION_LENGTH", reduced ? 2 : 1024);
  put_parameter(out, "LOCK_REGION_LENGTH", reduced ? 2 : 1024);
  put_parameter(out, "SIGNATURE_REGION_LENGTH", reduced ? 4 : 1024);
  if (!reduced) put_parameter(out, "USER_SIGNATURE_REGION_LENGTH", 1024);
  if (family->flash_in_ram) put_parameter(out, "RODATA_PM_OFFSET", family->flash_in_ram);

  put_text(out, "MEMORY {\n"
                "  text (rx) : ORIGIN = __TEXT_REGION_ORIGIN__, LENGTH = __TEXT_REGION_LENGTH__\n"
                "  data (rw!x) : ORIGIN = __DATA_REGION_ORIGIN__,"
                " LENGTH = __DATA_REGION_LENGTH__\n");
  const char *region = "  %s (rw!x) : ORIGIN = %#x, LENGTH = __%s_REGION_LENGTH__\n";
  if (!reduced) put_format(out, region, "eeprom", 0x810000, "EEPROM");
  put_format(out, region, fuse_region(family), 0x820000, "FUSE");
  put_format(out, region, "lock", 0x830000, "LOCK");
  put_format(out, region, "signature", 0x840000, "SIGNATURE");
  if (!reduced) put_format(out, region, "user_signatures", 0x850000, "USER_SIGNATURE");
  put_text(out, "}\n");
}

// What 16-bit pointers have to reach comes first: tables, stubs, PROGMEM data.
static void put_flash(Buffer *out) {
  put_text(out, "  .text : ALIGN(2) {\n"
                "    KEEP(*(.vectors))\n"
                "    *(.progmem.gcc*)\n"
                "    . = ALIGN(2);\n"
                "    __trampolines_start = .;\n"
                "    *(.trampolines) *(.trampolines*)\n"
                "    __trampolines_end = .;\n"
                "    *libprintf_flt.a:*(.progmem.data)\n"
                "    *libc.a:*(.progmem.data)\n"
                "    *(.progmem*)\n"
                "    . = ALIGN(2);\n"
                "    *(.jumptables) *(.jumptables*)\n"
                "    *(.lowtext) *(.lowtext*)\n"
                "    __ctors_start = .; KEEP(*(.ctors)) __ctors_end = .;\n"
                "    __dtors_start = .; KEEP(*(.dtors)) __dtors_end = .;\n");
  for (int i = 0; i <= 9; i++) put_format(out, "    KEEP(*(.init%d))\n", i);
  put_text(out, "    *(.text)\n"
                "    . = ALIGN(2);\n"
                "    *(.text.*)\n"
                "    . = ALIGN(2);\n");
  for (int i = 9; i >= 0; i--) put_format(out, "    KEEP(*(.fini%d))\n", i);
  put_text(out, "    *(.hightext) *(.hightext*)\n"
                "    _etext = .;\n"
                "  } > text\n");
}

// Constants are copied to RAM, unless the core's loads can see flash.
static void put_ram(Buffer *out, const AvrFamily *family) {
  const char *constants = "    *(.rodata) *(.rodata*) *(.gnu.linkonce.r*)\n";
  if (family->flash_in_ram)
    put_format(out, "  .rodata ADDR(.text) + SIZEOF(.text) + __RODATA_PM_OFFSET__ : {\n%s%s",
               constants, "  } AT> text\n");
  put_text(out, "  .data : {\n"
                "    PROVIDE(__data_start = .);\n"
                "    *(.data) *(.data*) *(.gnu.linkonce.d*)\n");
  if (!family->flash_in_ram) put_text(out, constants);
  put_text(out, "    . = ALIGN(2);\n"
                "    _edata = .;\n"
                "    PROVIDE(__data_end = .);\n"
                "  } > data AT> text\n"
                "  .bss ADDR(.data) + SIZEOF(.data) : AT(ADDR(.bss)) {\n"
                "    PROVIDE(__bss_start = .);\n"
                "    *(.bss) *(.bss*) *(COMMON)\n"
                "    PROVIDE(__bss_end = .);\n"
                "  } > data\n"
                "  __data_load_start = LOADADDR(.data);\n"
                "  __data_load_end = __data_load_start + SIZEOF(.data);\n"
                "  .noinit ADDR(.bss) + SIZEOF(.bss) : AT(ADDR(.noinit)) {\n"
                "    PROVIDE(__noinit_start = .);\n"
                "    *(.noinit*)\n"
                "    PROVIDE(__noinit_end = .);\n"
                "    _end = .;\n"
                "    PROVIDE(__heap_start = .);\n"
                "  } > data\n");
}

static void put_space(Buffer *out, const char *name) {
  put_format(out, "  .%s : { KEEP(*(.%s*)) } > %s\n", name, name, name);
}

static void put_other_spaces(Buffer *out, const AvrFamily *family) {
  bool reduced = family->features & AVR_REDUCED;
  if (!reduced)
    put_text(out, "  .eeprom : { KEEP(*(.eeprom*)) __eeprom_end = .; } > eeprom\n"
                  "  .fuse : { KEEP(*(.fuse)) KEEP(*(.lfuse)) KEEP(*(.hfuse)) KEEP(*(.efuse)) }"
                  " > fuse\n");
  put_space(out, "lock");
  put_space(out, "signature");
  put_space(out, reduced ? "config" : "user_signatures");
}

const char *avr_default_script(Link *link) {
  const AvrFamily *family = avr_choose_family(link);
  Buffer out = {.arena = link->arena};
  put_format(&out, "OUTPUT_FORMAT(\"elf32-avr\")\nOUTPUT_ARCH(avr:%u)\n", family->number);
  put_memory(&out, family);
  put_text(&out, "SECTIONS {\n");
  put_flash(&out);
  put_ram(&out, family);
  put_other_spaces(&out, family);
  put_text(&out, "  .stab 0 : { *(.stab) }\n"
                 "  .stabstr 0 : { *(.stabstr) }\n"
                 "  .comment 0 : { *(.comment) }\n"
                 "  .note.gnu.build-id : { *(.note.gnu.build-id) }\n"
                 "  .debug_info 0 : { *(.debug_info .gnu.linkonce.wi.*) }\n"
                 "  .debug_line 0 : { *(.debug_line .debug_line.* .debug_line_end) }\n"
                 "}\n");
  return buffer_text(&out);
}

// The built-in script. AVR has separate address spaces, which ELF files show at fixed offsets:
// flash at 0, RAM at 0x800000, and the EEPROM, fuses, locks and signatures 64 KiB apart after it.
#include "arch/avr/link/avr.h"
#include "base/text.h"

enum { FLMAP_BLOCK_SIZE = 0x8000 };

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
  if (family->flmap_blocks) {
    put_parameter(out, "RODATA_LDS_OFFSET", 0x8000);
    put_parameter(out, "RODATA_REGION_LENGTH", FLMAP_BLOCK_SIZE);
    put_text(out, "__RODATA_VMA__ = 0xa00000;\n"
                  "__RODATA_ORIGIN__ = __RODATA_VMA__ + __RODATA_LDS_OFFSET__;\n");
  }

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
  if (family->flmap_blocks)
    put_text(out, "  rodata (r!x) : ORIGIN = __RODATA_ORIGIN__,"
                  " LENGTH = __RODATA_REGION_LENGTH__\n");
  put_text(out, "}\n");
}

static bool is_placed(const Link *link, const char *glob) {
  FOR_EACH (SectionStart start, link->options.section_starts)
    if (glob_matches(glob, start.name)) return true;
  return false;
}

// GNU ld leaves these sections as orphans, so --section-start can name any one of them. The script
// takes them only if no such option does.
static const char *unless_placed(const Link *link, const char *glob) {
  return is_placed(link, glob) ? "" : arena_format(link->arena, " %s", glob);
}

// What 16-bit pointers have to reach comes first: stubs and PROGMEM data. What is read through
// 24-bit addresses comes last.
static void put_flash(Buffer *out, const Link *link) {
  put_text(out, "  .text : ALIGN(2) {\n"
                "    KEEP(*(.vectors))\n"
                "    *(.progmem.gcc*)\n"
                "    . = ALIGN(2);\n"
                "    __trampolines_start = .;\n"
                "    *(.trampolines) *(.trampolines*)\n"
                "    __trampolines_end = .;\n"
                "    *libprintf_flt.a:*(.progmem.data)\n"
                "    *libc.a:*(.progmem.data)\n");
  put_format(out, "    *(.progmem.*%s%s)\n", unless_placed(link, ".progmem"),
             unless_placed(link, ".progmem[!.x1-5]*"));
  put_text(out, "    . = ALIGN(2);\n"
                "    *(.lowtext) *(.lowtext*)\n"
                "    __ctors_start = .; KEEP(*(.ctors)) __ctors_end = .;\n"
                "    __dtors_start = .; KEEP(*(.dtors)) __dtors_end = .;\n");
  for (int i = 0; i <= 9; i++) put_format(out, "    KEEP(*(.init%d))\n", i);
  put_text(out, "    *(.text)\n"
                "    . = ALIGN(2);\n"
                "    *(.text.*)\n"
                "    . = ALIGN(2);\n");
  for (int i = 9; i >= 0; i--) put_format(out, "    KEEP(*(.fini%d))\n", i);
  put_text(out, "    *(.hightext) *(.hightext*)\n");
  put_format(out, "    *(.progmemx.*%s)\n", unless_placed(link, ".progmemx"));
  put_text(out, "    . = ALIGN(2);\n"
                "    *(.jumptables) *(.jumptables*)\n"
                "    _etext = .;\n"
                "  } > text\n");
}

// Each of __flash1 to __flash5 is one output section, even with -fdata-sections, so that one
// --section-start moves it to its bank. Those that are moved come last in the script, so that the
// load image of .data still follows the code.
static void put_banks(Buffer *out, const Link *link, bool moved) {
  for (int bank = 1; bank <= AVR_LAST_BANK; bank++) {
    const char *name = arena_format(link->arena, ".progmem%d.data", bank);
    if (is_placed(link, name) != moved) continue;
    put_format(out, "  %s : { *(%s%s) } > text\n", name, name,
               unless_placed(link, arena_format(link->arena, "%s.*", name)));
  }
}

static const char constants[] = "    *(.rodata) *(.rodata*) *(.gnu.linkonce.r*)\n";

// Constants are copied to RAM, unless the core's loads can see flash.
static void put_ram(Buffer *out, const AvrFamily *family) {
  if (family->flash_in_ram)
    put_format(out, "  .rodata ADDR(.text) + SIZEOF(.text) + __RODATA_PM_OFFSET__ : {\n%s%s",
               constants, "  } AT> text\n");
  put_text(out, "  .data : {\n"
                "    PROVIDE(__data_start = .);\n"
                "    *(.data) *(.data*) *(.gnu.linkonce.d*)\n");
  if (!family->flash_in_ram && !family->flmap_blocks) put_text(out, constants);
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
                "    *(.noinit* .gnu.linkonce.n.*)\n"
                "    PROVIDE(__noinit_end = .);\n"
                "    _end = .;\n"
                "    PROVIDE(__heap_start = .);\n"
                "  } > data\n");
}

// Constants lie in the block of flash that FLMAP shows, which is the last unless the user chooses
// another. If the rest of the image reaches into that block, they follow it.
static void put_mapped_constants(Buffer *out, const AvrFamily *family) {
  uint32_t last_block = family->flmap_blocks - 1;
  put_format(out,
             "  __RODATA_FLASH_START__ = DEFINED(__RODATA_FLASH_START__) ? __RODATA_FLASH_START__\n"
             "      : (DEFINED(__flmap) ? __flmap : %u) * 32K;\n"
             "  ASSERT(__RODATA_FLASH_START__ %% 32K == 0,\n"
             "         \"__RODATA_FLASH_START__ is not the start of a 32 KiB block\")\n"
             "  __flmap = (__RODATA_FLASH_START__ / 32K) & %u;\n",
             last_block, last_block);
  put_text(out, "  __RODATA_FLASH_START__ = __flmap * 32K;\n"
                "  __rodata_load_start = MAX(__data_load_end, __RODATA_FLASH_START__);\n"
                "  __rodata_start = __RODATA_ORIGIN__ + __rodata_load_start"
                " - __RODATA_FLASH_START__;\n"
                "  .rodata __rodata_start : AT(__rodata_load_start) {\n");
  put_text(out, constants);
  put_text(out, "    __rodata_end = ABSOLUTE(.);\n"
                "  } > rodata\n"
                "  __rodata_load_end = __rodata_load_start + __rodata_end - __rodata_start;\n");
}

// avr-libc has one start-up routine for both places of constants. It jumps to __flmap_init_label,
// which lies before or after the code that writes __flmap_value_with_lock to NVMCTRL.CTRLB.
static void put_flmap(Buffer *out, const AvrFamily *family) {
  bool maps = family->flmap_blocks;
  const char *label = maps ? "__flmap_init_start" : "__flmap_noinit_start";
  put_format(out, "  __flmap_init_label = DEFINED(%s) ? %s : 0;\n", label, label);
  if (maps) put_mapped_constants(out, family);
  else put_text(out, "  __flmap = DEFINED(__flmap) ? __flmap : 0;\n");
  if (!(family->features & AVR_MAY_MAP_FLASH)) return;
  put_format(out, "  __do_init_flmap = %d;\n", maps);
  put_text(out, "  __flmap_value = __flmap << (DEFINED(__flmap_bpos) ? __flmap_bpos : 4);\n");
  put_format(out, "  __flmap_value_with_lock = __flmap_value%s;\n",
             maps ? "\n      | (DEFINED(__flmap_lock) && DEFINED(__flmap_lock_mask)"
                    "\n         ? (__flmap_lock ? __flmap_lock_mask : 0) : 0)"
                  : "");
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
  put_flash(&out, link);
  if (!family->flash_in_ram) put_banks(&out, link, false);
  put_ram(&out, family);
  put_flmap(&out, family);
  if (!family->flash_in_ram) put_banks(&out, link, true);
  put_other_spaces(&out, family);
  put_text(&out, "  .stab 0 : { *(.stab) }\n"
                 "  .stabstr 0 : { *(.stabstr) }\n"
                 "  .comment 0 (INFO) : { *(.comment) LINKER_VERSION }\n"
                 "  .note.gnu.build-id : { *(.note.gnu.build-id) }\n"
                 "  .debug_info 0 : { *(.debug_info .gnu.linkonce.wi.*) }\n"
                 "  .debug_line 0 : { *(.debug_line .debug_line.* .debug_line_end) }\n"
                 "}\n");
  return buffer_text(&out);
}

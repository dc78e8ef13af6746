#include "arch/avr/link/avr.h"
#include "base/text.h"

enum { SMALL = AVR_WRAPS_AT_8K, MEGA = AVR_HAS_JMP, XMEGA = AVR_HAS_JMP | AVR_XMEGA };

static const AvrFamily families[] = {
    {"avr2", 2, SMALL | AVR_LACKS_MOVW, 8, 0x60, 0xffa0, 0, 0}, // the default
    {"avr1", 1, AVR_LACKS_MOVW, 8, 0x60, 0, 0, 0},
    {"avr25", 25, SMALL, 8, 0x60, 0xffa0, 0, 0},
    {"avr3", 3, MEGA | AVR_LACKS_MOVW, 128, 0x60, 0xffa0, 0, 0},
    {"avr31", 31, MEGA | AVR_LACKS_MOVW, 128, 0x60, 0xffa0, 0, 0},
    {"avr35", 35, MEGA, 64, 0x60, 0xffa0, 0, 0},
    {"avr4", 4, SMALL, 8, 0x60, 0xffa0, 0, 0},
    {"avr5", 5, MEGA, 128, 0x60, 0xffa0, 0, 0},
    {"avr51", 51, MEGA, 128, 0x100, 0xff00, 0, 0},
    {"avr6", 6, MEGA | AVR_LONG_PC, 1024, 0x200, 0xfe00, 0, 0},
    {"avrtiny", 100, AVR_REDUCED | AVR_LACKS_MOVW, 4, 0x40, 0x100, 0x4000, 0},
    {"avrxmega1", 101, XMEGA, 1024, 0x2000, 0xffa0, 0, 0},
    {"avrxmega2", 102, XMEGA | AVR_MAY_MAP_FLASH, 1024, 0x2000, 0xffa0, 0, 0},
    {"avrxmega2_flmap", 102, XMEGA | AVR_MAY_MAP_FLASH, 1024, 0x2000, 0xffa0, 0, 2},
    {"avrxmega3", 103, XMEGA, 1024, 0x2000, 0xffa0, 0x8000, 0},
    {"avrxmega4", 104, XMEGA | AVR_MAY_MAP_FLASH, 1024, 0x2000, 0xffa0, 0, 0},
    {"avrxmega4_flmap", 104, XMEGA | AVR_MAY_MAP_FLASH, 1024, 0x2000, 0xffa0, 0, 4},
    {"avrxmega5", 105, XMEGA | AVR_BANKED_RAM, 1024, 0x2000, 0xffa0, 0, 0},
    {"avrxmega6", 106, XMEGA | AVR_LONG_PC, 1024, 0x2000, 0xffa0, 0, 0},
    {"avrxmega7", 107, XMEGA | AVR_BANKED_RAM | AVR_LONG_PC, 1024, 0x2000, 0xffa0, 0, 0},
};

const AvrFamily *avr_family_numbered(uint32_t elf_flags) {
  for (size_t i = 0; i < COUNT_OF(families); i++)
    if (families[i].number == (elf_flags & AVR_FLAGS_FAMILY)) return &families[i];
  return &families[0];
}

// An object of data alone, such as objcopy makes from a binary file, suits every family.
static bool has_code(const InputFile *file) {
  for (uint32_t i = 0; i < file->section_count; i++) {
    const Section *section = file->sections[i];
    if (section && section_is_code(section) && section->size) return true;
  }
  return false;
}

const AvrFamily *avr_choose_family(Link *link) {
  const char *emulation = link->options.emulation;
  if (!emulation) {
    FOR_EACH (InputFile *file, link->files)
      if (has_code(file)) return avr_family_numbered(file->elf.header.flags);
    return avr_family_numbered(link->files.count ? link->files.items[0]->elf.header.flags : 0);
  }
  Buffer names = {.arena = link->arena};
  for (size_t i = 0; i < COUNT_OF(families); i++) {
    if (text_equal(families[i].name, emulation)) return &families[i];
    put_format(&names, " %s", families[i].name);
  }
  diag_fatal(link->diag, "unknown emulation `%s'\n  those for AVR are:%s", emulation,
             buffer_text(&names));
}

// The five oldest families mix, except that avr3 has no multiplier and avr4 no jmp.
// A later one mixes only with the family that it extends.
static bool families_mix(unsigned a, unsigned b) {
  unsigned low = MIN(a, b), high = MAX(a, b);
  if (high <= 5) return !(low == 3 && high == 4);
  return low == high || (high < 100 && high / 10 == low);
}

void avr_check_inputs(Link *link) {
  AvrState *state = avr_state(link);
  state->lacks_jmp = !avr_has(link, AVR_HAS_JMP);
  FOR_EACH (InputFile *file, link->files) {
    if (file == link->internal || !has_code(file)) continue;
    const AvrFamily *own = avr_family_numbered(file->elf.header.flags);
    if (own->features & AVR_HAS_JMP) state->lacks_jmp = false;
    if (!families_mix(own->number, state->family->number) && !link->options.no_warn_mismatch)
      diag_error(link->diag, "%s: code for %s cannot be linked into a program for %s", file->name,
                 own->name, state->family->name);
  }
}

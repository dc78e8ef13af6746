#include "arch/avr/link/avr.h"

#define RELOCATION_TYPE(name, number, size) [number] = {"R_AVR_" #name, size},
const RelocType avr_reloc_types[AVR_RELOCATION_COUNT] = {AVR_RELOCATIONS(RELOCATION_TYPE)};

static void patch(const Fixup *fixup, uint16_t (*with_operand)(uint16_t, uint32_t),
                  uint32_t value) {
  store16(fixup->bytes, with_operand(load16(fixup->bytes), value));
}

uint64_t avr_wrap_size(const Link *link) {
  if (link->options.pmem_wrap_around) return link->options.pmem_wrap_around;
  return avr_state(link)->lacks_jmp && avr_has(link, AVR_WRAPS_AT_8K) ? 8192 : 0;
}

int64_t avr_short_distance(const Fixup *fixup) {
  uint64_t distance = fixup->target - (fixup->address + 2), wrap = avr_wrap_size(fixup->link);
  if (!wrap || fixup->target >= AVR_DATA_SPACE) return (int64_t)distance;
  return (int64_t)((distance + wrap / 2) & (wrap - 1)) - (int64_t)(wrap / 2);
}

void avr_write_short(const Fixup *fixup, uint16_t opcode) {
  int64_t distance = avr_short_distance(fixup);
  if (fixup_check_multiple(fixup, distance, 2)) fixup_check_signed(fixup, distance, 13);
  store16(fixup->bytes, with_jump_distance(opcode, distance));
}

void avr_write_long(const Fixup *fixup, uint16_t opcode) {
  int64_t target = (int64_t)fixup->target;
  if (fixup_check_multiple(fixup, target, 2))
    fixup_check_range(fixup, target, 0, AVR_DATA_SPACE - 2);
  store_jmp_or_call(fixup->bytes, opcode, fixup->target);
}

void avr_write_branch(const Fixup *fixup, uint16_t opcode) {
  int64_t distance = (int64_t)(fixup->target - (fixup->address + 2));
  if (fixup_check_multiple(fixup, distance, 2)) fixup_check_signed(fixup, distance, 8);
  store16(fixup->bytes, with_branch_distance(opcode, distance));
}

// One byte of the value, as the operand of ldi, subi and the like.
static void write_immediate(const Fixup *fixup, uint64_t value, unsigned byte) {
  patch(fixup, with_immediate, (uint8_t)(value >> 8 * byte));
}

static uint64_t in_words(const Fixup *fixup, uint64_t address) {
  fixup_check_multiple(fixup, (int64_t)address, 2);
  return address >> 1;
}

// A small operand. The offset of an address space is not part of it.
static uint32_t operand(const Fixup *fixup, int64_t min, int64_t max) {
  int64_t value = (int32_t)fixup->target;
  if (value > 0) value = (uint16_t)value;
  fixup_check_range(fixup, value, min, max);
  return (uint32_t)value;
}

// The field holds `end - start` as assembled, and the relocation names the end.
static void write_difference(const Fixup *fixup, unsigned size) {
  const Symbol *symbol = fixup->reloc->symbol;
  if (fixup->dead || !symbol->section) return;
  uint64_t end = symbol->value + (uint64_t)fixup->reloc->addend;
  const Section *section = section_home_of(symbol->section, end);
  if (!section->edits.count) return;
  uint64_t old = load_le(fixup->bytes, size);
  uint64_t start = end - (old <= end ? old : (uint64_t)sign_extend(old, 8 * size));
  if (start > section->size) return;
  int64_t value = (int64_t)(section_map(section, end) - section_map(section, start));
  int64_t limit = (int64_t)1 << 8 * size;
  if (section_is_allocated(fixup->section)) fixup_check_range(fixup, value, -limit / 2, limit - 1);
  store_le(fixup->bytes, size, (uint64_t)value);
}

static void relocate_data(const Fixup *fixup) {
  uint32_t type = fixup->reloc->type;
  uint64_t value = fixup->target;
  unsigned size = avr_reloc_types[type].size;
  if (avr_is_difference(type)) {
    write_difference(fixup, size);
    return;
  }
  switch (type) {
  case R_AVR_8: fixup_check_range(fixup, (int32_t)value, -256, 255); break;
  case R_AVR_8_HI8: value >>= 8; break;
  case R_AVR_8_HLO8: value >>= 16; break;
  case R_AVR_16_PM: value = in_words(fixup, avr_pointer_target(fixup)); break;
  case R_AVR_32_PCREL: value -= fixup->address; break;
  default: break;
  }
  store_le(fixup->bytes, size, value);
}

void avr_relocate(const Fixup *fixup) {
  uint32_t type = fixup->reloc->type;
  uint64_t target = fixup->target;
  switch (type) {
  case R_AVR_7_PCREL: avr_write_branch(fixup, load16(fixup->bytes)); break;
  case R_AVR_13_PCREL: avr_write_short(fixup, load16(fixup->bytes)); break;
  case R_AVR_CALL: avr_write_long(fixup, load16(fixup->bytes)); break;
  case R_AVR_LDI: write_immediate(fixup, operand(fixup, -128, 255), 0); break;
  case R_AVR_LO8_LDI:
  case R_AVR_HI8_LDI:
  case R_AVR_HH8_LDI: write_immediate(fixup, target, type - R_AVR_LO8_LDI); break;
  case R_AVR_MS8_LDI: write_immediate(fixup, target, 3); break;
  case R_AVR_LO8_LDI_NEG:
  case R_AVR_HI8_LDI_NEG:
  case R_AVR_HH8_LDI_NEG: write_immediate(fixup, -target, type - R_AVR_LO8_LDI_NEG); break;
  case R_AVR_MS8_LDI_NEG: write_immediate(fixup, -target, 3); break;
  case R_AVR_LO8_LDI_PM:
  case R_AVR_HI8_LDI_PM:
  case R_AVR_HH8_LDI_PM:
    write_immediate(fixup, in_words(fixup, target), type - R_AVR_LO8_LDI_PM);
    break;
  case R_AVR_LO8_LDI_PM_NEG:
  case R_AVR_HI8_LDI_PM_NEG:
  case R_AVR_HH8_LDI_PM_NEG:
    write_immediate(fixup, in_words(fixup, -target), type - R_AVR_LO8_LDI_PM_NEG);
    break;
  case R_AVR_LO8_LDI_GS:
  case R_AVR_HI8_LDI_GS:
    write_immediate(fixup, in_words(fixup, avr_pointer_target(fixup)), type - R_AVR_LO8_LDI_GS);
    break;
  case R_AVR_6: patch(fixup, with_displacement, operand(fixup, 0, 63)); break;
  case R_AVR_6_ADIW: patch(fixup, with_pair_immediate, operand(fixup, 0, 63)); break;
  case R_AVR_LDS_STS_16: patch(fixup, with_short_address, operand(fixup, 0x40, 0xbf)); break;
  case R_AVR_PORT6: patch(fixup, with_port, operand(fixup, 0, 63)); break;
  case R_AVR_PORT5: patch(fixup, with_bit_port, operand(fixup, 0, 31)); break;
  default: relocate_data(fixup);
  }
}

uint32_t avr_final_reloc_type(uint32_t type, Bytes code) {
  if (type != R_AVR_CALL || code.size < 2) return type;
  return is_rjmp(load16(code.data)) || is_rcall(load16(code.data)) ? R_AVR_13_PCREL : type;
}

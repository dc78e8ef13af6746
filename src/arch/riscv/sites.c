// Chooses and writes the forms of calls and of the upper halves of addresses.
#include "arch/riscv/riscv.h"

int riscv_short_base(const Link *link, const Symbol *symbol, uint64_t address, int64_t *offset) {
  const Symbol *pointer = riscv_of(link)->global_pointer;
  int base = ZERO;
  int64_t distance = as_register(link, address);
  // The code that sets gp must not use it.
  if (!fits_signed(distance, 12) && pointer && symbol != pointer) {
    base = GP;
    distance = as_register(link, address - symbol_address(pointer));
  }
  if (!fits_signed(distance, 12)) return -1;
  *offset = distance;
  return base;
}

static int64_t distance_of(const Fixup *fixup) {
  return as_register(fixup->link, fixup->target - fixup->address);
}

static uint32_t size_call(const Fixup *fixup, const Edit *site, uint32_t at_least) {
  unsigned link_register = rd_of(site->operand);
  bool has_short_form =
      may_compress(fixup->section) &&
      (link_register == ZERO || (link_register == RA && !fixup->link->target->is_64bit));
  int64_t distance = distance_of(fixup);
  if (at_least <= 2 && has_short_form && distance % 2 == 0 && fits_signed(distance, 12)) return 2;
  bool near_zero = fits_signed(as_register(fixup->link, fixup->target), 12);
  return at_least <= 4 && ((distance % 2 == 0 && fits_signed(distance, 21)) || near_zero) ? 4 : 8;
}

static uint32_t size_lui(const Fixup *fixup, const Edit *site, uint32_t at_least) {
  if (!at_least && riscv_users_reach(fixup)) return 0;
  int64_t high = high_part(as_register(fixup->link, fixup->target));
  unsigned destination = rd_of(site->operand);
  return at_least <= 2 && may_compress(fixup->section) && high && fits_signed(high, 6) &&
                 destination != ZERO && destination != SP
             ? 2
             : 4;
}

uint32_t riscv_size_site(const Fixup *fixup, const Edit *site, uint32_t at_least) {
  const Link *link = fixup->link;
  const Symbol *symbol = site->reloc.symbol;
  int64_t offset;
  switch (site->reloc.type) {
  case R_RISCV_HI20: return size_lui(fixup, site, at_least);
  case R_RISCV_PCREL_HI20:
    return !at_least && rd_of(site->operand) != GP &&
                   riscv_short_base(link, symbol, fixup->target, &offset) >= 0
               ? 0
               : 4;
  case R_RISCV_TPREL_HI20:
  case R_RISCV_TPREL_ADD:
    offset = as_register(link, fixup->target - link->tls_address);
    return !at_least && symbol_is_defined(symbol) && fits_signed(offset, 12) &&
                   riscv_users_reach(fixup)
               ? 0
               : 4;
  default: return size_call(fixup, site, at_least);
  }
}

static void write_call(const Fixup *fixup, const Edit *site) {
  unsigned link_register = rd_of(site->operand);
  int64_t distance = distance_of(fixup);
  if (site->new_size == 2) {
    store16(fixup->bytes, with_cj_immediate(link_register == ZERO ? C_J : C_JAL, distance));
  } else if (site->new_size == 8) {
    store32(fixup->bytes, OP_AUIPC | rs1_of(site->operand) << 7);
    store32(fixup->bytes + 4, site->operand);
    riscv_relocate(fixup);
  } else if (distance % 2 == 0 && fits_signed(distance, 21)) {
    store32(fixup->bytes, with_j_immediate(OP_JAL | link_register << 7, distance));
  } else {
    store32(fixup->bytes, with_i_immediate(OP_JALR | link_register << 7, (int64_t)fixup->target));
  }
}

void riscv_write_site(const Fixup *fixup, const Edit *site) {
  if (site->reloc.type == R_RISCV_CALL || site->reloc.type == R_RISCV_CALL_PLT) {
    write_call(fixup, site);
  } else if (site->new_size == 2) {
    store16(fixup->bytes, with_ci_immediate(C_LUI | rd_of(site->operand) << 7,
                                            high_part((int64_t)fixup->target)));
  } else if (site->new_size == 4) {
    store32(fixup->bytes, site->operand);
    riscv_relocate(fixup);
  }
}

// The C extension, as a two-way mapping to the 32-bit instructions that its forms stand for.
#include "arch/riscv/encoding.h"

static uint32_t i_type(unsigned opcode, unsigned funct3, unsigned rd, unsigned rs1, int64_t value) {
  return with_i_immediate(opcode | rd << 7 | funct3 << 12 | rs1 << 15, value);
}

static uint32_t s_type(unsigned opcode, unsigned funct3, unsigned rs1, unsigned rs2,
                       int64_t value) {
  return with_s_immediate(opcode | funct3 << 12 | rs1 << 15 | rs2 << 20, value);
}

static uint32_t r_type(unsigned opcode, unsigned funct3, unsigned funct7, unsigned rd, unsigned rs1,
                       unsigned rs2) {
  return opcode | rd << 7 | funct3 << 12 | rs1 << 15 | rs2 << 20 | funct7 << 25;
}

// Loads and stores of quadrants 0 and 2 share a numbering: double, word, then float or long.
static uint32_t expand_access(uint16_t half, bool is_64bit) {
  unsigned kind = bits(half, 14, 13), stores = bits(half, 15, 15);
  bool is_wide = kind == 1 || (kind == 3 && is_64bit),
       is_float = kind == 1 || (kind == 3 && !is_64bit);
  unsigned base = SP, reg, offset;
  if ((half & 3) == 0) {
    base = 8 + bits(half, 9, 7);
    reg = 8 + bits(half, 4, 2);
    offset = bits(half, 12, 10) << 3 |
             (is_wide ? bits(half, 6, 5) << 6 : bits(half, 6, 6) << 2 | bits(half, 5, 5) << 6);
  } else if (stores) {
    reg = bits(half, 6, 2);
    offset = is_wide ? bits(half, 12, 10) << 3 | bits(half, 9, 7) << 6
                     : bits(half, 12, 9) << 2 | bits(half, 8, 7) << 6;
  } else {
    reg = rd_of(half);
    offset = bits(half, 12, 12) << 5 | (is_wide ? bits(half, 6, 5) << 3 | bits(half, 4, 2) << 6
                                                : bits(half, 6, 4) << 2 | bits(half, 3, 2) << 6);
    if (!reg && !is_float) return 0;
  }
  unsigned width = is_wide ? 3 : 2;
  return stores ? s_type(is_float ? OP_STORE_FP : OP_STORE, width, base, reg, offset)
                : i_type(is_float ? OP_LOAD_FP : OP_LOAD, width, reg, base, offset);
}

static uint32_t expand_arithmetic(uint16_t half, bool is_64bit) {
  static const uint8_t FUNCT3[] = {0, 4, 6, 7}; // sub, xor, or, and
  unsigned rd = 8 + bits(half, 9, 7), rs2 = 8 + bits(half, 4, 2), high = bits(half, 12, 12),
           which = bits(half, 6, 5);
  unsigned immediate = high << 5 | bits(half, 6, 2);
  switch (bits(half, 11, 10)) {
  case 0:
  case 1:
    return high && !is_64bit ? 0 : i_type(OP_IMM, 5, rd, rd, immediate | bits(half, 10, 10) << 10);
  case 2: return i_type(OP_IMM, 7, rd, rd, sign_extend(immediate, 6));
  default:
    if (high)
      return is_64bit && which < 2 ? r_type(OP_REG_32, 0, which ? 0 : 0x20, rd, rd, rs2) : 0;
    return r_type(OP_REG, FUNCT3[which], which ? 0 : 0x20, rd, rd, rs2);
  }
}

static uint32_t expand_jump(uint16_t half, unsigned link) {
  uint32_t field = bits(half, 12, 12) << 11 | bits(half, 11, 11) << 4 | bits(half, 10, 9) << 8 |
                   bits(half, 8, 8) << 10 | bits(half, 7, 7) << 6 | bits(half, 6, 6) << 7 |
                   bits(half, 5, 3) << 1 | bits(half, 2, 2) << 5;
  return with_j_immediate(OP_JAL | link << 7, sign_extend(field, 12));
}

static uint32_t expand_quadrant_1(uint16_t half, bool is_64bit) {
  unsigned rd = rd_of(half), kind = bits(half, 15, 13);
  int64_t immediate = sign_extend(bits(half, 12, 12) << 5 | bits(half, 6, 2), 6);
  switch (kind) {
  case 0: return i_type(OP_IMM, 0, rd, rd, immediate);
  case 1:
    return !is_64bit ? expand_jump(half, RA) : rd ? i_type(OP_IMM_32, 0, rd, rd, immediate) : 0;
  case 2: return i_type(OP_IMM, 0, rd, ZERO, immediate);
  case 3:
    if (!immediate) return 0;
    if (rd != SP) return with_u_immediate(OP_LUI | rd << 7, immediate);
    return i_type(OP_IMM, 0, SP, SP,
                  sign_extend(bits(half, 12, 12) << 9 | bits(half, 4, 3) << 7 |
                                  bits(half, 5, 5) << 6 | bits(half, 2, 2) << 5 |
                                  bits(half, 6, 6) << 4,
                              10));
  case 4: return expand_arithmetic(half, is_64bit);
  case 5: return expand_jump(half, ZERO);
  default:
    return with_b_immediate(OP_BRANCH | (kind & 1) << 12 | (8 + bits(half, 9, 7)) << 15,
                            sign_extend(bits(half, 12, 12) << 8 | bits(half, 6, 5) << 6 |
                                            bits(half, 2, 2) << 5 | bits(half, 11, 10) << 3 |
                                            bits(half, 4, 3) << 1,
                                        9));
  }
}

uint32_t riscv_expand(uint16_t half, bool is_64bit) {
  unsigned kind = bits(half, 15, 13), rd = rd_of(half), rs2 = bits(half, 6, 2),
           high = bits(half, 12, 12);
  if ((half & 3) == 1) return expand_quadrant_1(half, is_64bit);
  if (kind & 3) return expand_access(half, is_64bit);
  if ((half & 3) == 0) {
    unsigned offset = bits(half, 12, 11) << 4 | bits(half, 10, 7) << 6 | bits(half, 6, 6) << 2 |
                      bits(half, 5, 5) << 3;
    return !kind && offset ? i_type(OP_IMM, 0, 8 + bits(half, 4, 2), SP, offset) : 0;
  }
  if (!kind) return high && !is_64bit ? 0 : i_type(OP_IMM, 1, rd, rd, high << 5 | rs2);
  if (rs2) return r_type(OP_REG, 0, 0, rd, high ? rd : ZERO, rs2);
  return rd ? i_type(OP_JALR, 0, high ? RA : ZERO, rd, 0) : high ? EBREAK : 0;
}

// The forms that an instruction with a 12-bit immediate could have. Expanding them back tells
// which is right, so the limits of each field are written down only once.
uint16_t riscv_compress(uint32_t insn, bool is_64bit) {
  bool stores = opcode_of(insn) == OP_STORE;
  unsigned reg = stores ? rs2_of(insn) : rd_of(insn), base = rs1_of(insn);
  int64_t value = stores ? s_immediate(insn) : i_immediate(insn);
  if (opcode_of(insn) == OP_IMM && !funct3_of(insn) && reg && base && !value)
    return (uint16_t)(0x8002 | reg << 7 | base << 2); // c.mv
  uint32_t access = (uint32_t)stores << 15 | funct3_of(insn) << 13 | bits(value, 5, 3) << 10 |
                    (base & 7) << 7 | (reg & 7) << 2;
  uint32_t forms[] = {
      with_ci_immediate(C_LI | reg << 7, value),
      with_ci_immediate(C_NOP | reg << 7, value),
      access | bits(value, 2, 2) << 6 | bits(value, 6, 6) << 5,
      access | bits(value, 7, 6) << 5,
  };
  for (size_t i = 0; i < sizeof forms / sizeof forms[0]; i++)
    if (forms[i] <= UINT16_MAX && riscv_expand((uint16_t)forms[i], is_64bit) == insn)
      return (uint16_t)forms[i];
  return 0;
}

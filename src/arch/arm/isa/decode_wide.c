// The 32-bit encodings, in the order of chapters A5.3 and A6 of the ARMv7-M manual.
//
// ARMv8.1-M put its additions where a register field says sp or pc, or where a bit should be zero.
// So those are checked, and what fails stays OP_UNKNOWN.
#include "arch/arm/isa/decode.h"
#include "arch/arm/isa/thumb.h"

#define SP thumb_register(THUMB_SP)
#define LR thumb_register(THUMB_LR)
#define PC thumb_register(THUMB_PC)

// The four register fields, under their usual names.
#define RN thumb_register(bits(code, 19, 16))
#define RT thumb_register(bits(code, 15, 12))
#define RD thumb_register(bits(code, 11, 8))
#define RM thumb_register(bits(code, 3, 0))
#define BIT(at) bits(code, at, at)

// Where pc in a field means "no register".
static uint32_t optional(uint32_t field) { return field & ~PC; }

static void set(Thumb *insn, ThumbOp op, uint32_t reads, uint32_t writes) {
  insn->op = op;
  insn->reads = reads;
  insn->writes = writes;
}

static void set_access(Thumb *insn, ThumbOp op, uint32_t address, uint32_t data) {
  bool is_load = bits(insn->code, 20, 20);
  set(insn, op, address | (is_load ? 0 : data), is_load ? data : 0);
  insn->loads = is_load;
  insn->has_effects = !is_load;
}

static void write_back(Thumb *insn, bool adds, uint32_t amount) {
  uint32_t code = insn->code;
  insn->writes |= RN;
  if (RN == SP) insn->stack_change = adds ? (int32_t)amount : -(int32_t)amount;
}

static void set_literal(Thumb *insn, uint32_t writes, uint32_t distance, unsigned width) {
  set(insn, OP_LITERAL, 0, writes);
  insn->offset = insn->code & THUMB_LOAD_ADDS ? (int32_t)distance : -(int32_t)distance;
  insn->width = (uint8_t)width;
}

// A load into the PC returns if it pops, and otherwise jumps.
static void note_load_of_pc(Thumb *insn) {
  if (!(insn->writes & PC) || insn->op == OP_UNKNOWN) return;
  insn->writes &= ~PC;
  insn->op = insn->stack_change > 0 ? OP_RETURN : OP_JUMP_REGISTER;
}

static void decode_multiple(Thumb *insn) {
  uint32_t code = insn->code, list = bits(code, 15, 0);
  if (BIT(24) == BIT(23) || !list || list & SP) return;
  set_access(insn, OP_PLAIN, RN, list);
  if (BIT(21)) write_back(insn, BIT(23), 4 * (uint32_t)__builtin_popcount(list));
  note_load_of_pc(insn);
}

// Also the loads and stores of ARMv8-M that acquire and release.
static void decode_exclusive(Thumb *insn) {
  uint32_t code = insn->code, kind = bits(code, 7, 4);
  bool is_load = BIT(20);
  ThumbOp op = is_load ? OP_LOAD_EXCLUSIVE : OP_STORE_EXCLUSIVE;
  if (!BIT(23)) {
    if (!is_load && RT == PC && !bits(code, 5, 0)) set(insn, OP_SYSTEM, RN, RD); // tt
    else if (is_load == (RD == PC)) set_access(insn, op, RN, RT);
    if (!is_load) insn->writes |= RD;
  } else if ((code & 0xffffffe0) == 0xe8dff000) {
    set(insn, OP_TABLE_BRANCH, RM, 0);
    insn->width = (uint8_t)(kind + 1);
  } else if (RD != PC) {
    return;
  } else if (kind >= 8 && kind <= 10 && RM == PC) {
    set_access(insn, OP_PLAIN, RN, RT);
  } else if ((kind == 4 || kind == 5 || (kind >= 12 && kind <= 14)) && is_load == (RM == PC)) {
    set_access(insn, op, RN, RT);
    if (!is_load) insn->writes |= RM;
  }
}

static void decode_dual(Thumb *insn) {
  uint32_t code = insn->code, distance = bits(code, 7, 0) * 4;
  if (!BIT(24) && !BIT(21)) {
    decode_exclusive(insn);
  } else if (RN == PC && BIT(20) && !BIT(21)) {
    set_literal(insn, RT | RD, distance, 8);
  } else if (distance || !BIT(21)) {
    set_access(insn, OP_PLAIN, RN, RT | RD);
    if (BIT(21)) write_back(insn, BIT(23), distance);
  }
}

uint32_t thumb_expand_immediate(uint32_t field) {
  static const uint32_t repeats[] = {1, 0x00010001, 0x01000100, 0x01010101};
  if (field < 0x400) return bits(field, 7, 0) * repeats[field >> 8];
  return (0x80 | bits(field, 6, 0)) << (32 - (field >> 7));
}

// The operations that take either a shifted register or a constant. `shifts` is whether making
// that operand sets the carry.
static void decode_operation(Thumb *insn, uint32_t operand, bool shifts) {
  enum { AND, BIC, ORR, ORN, EOR, ADD = 8, ADC = 10, SBC, SUB = 13, RSB };
  uint32_t code = insn->code, operation = bits(code, 24, 21);
  uint32_t flags = BIT(20) ? THUMB_FLAGS : 0, rn = RN, rd = RD;
  if (operation <= EOR) flags &= shifts ? ~THUMB_V : THUMB_NZ;
  else if (operation == ADC || operation == SBC) operand |= THUMB_C;
  else if (operation != ADD && operation != SUB && operation != RSB) return;
  if (operation == ORR || operation == ORN) rn = optional(rn); // mov and mvn
  if (flags && (operation == AND || operation == EOR || operation == ADD || operation == SUB))
    rd = optional(rd); // tst, teq, cmn and cmp
  set(insn, OP_PLAIN, rn | operand, rd | flags);
}

static void decode_shifted_register(Thumb *insn) {
  uint32_t code = insn->code, amount = bits(code, 14, 12) << 2 | bits(code, 7, 6);
  uint32_t shift = bits(code, 5, 4);
  bool is_plain_move = (code & 0xfffff0f0) == 0xea4f0000;
  if (BIT(15) || (RM == SP && !is_plain_move)) return;
  if (bits(code, 24, 20) == 12 && !BIT(4)) set(insn, OP_PLAIN, RN | RM, RD); // pkhbt and pkhtb
  else decode_operation(insn, RM | (shift == 3 && !amount ? THUMB_C : 0), shift || amount);
}

static void decode_modified_immediate(Thumb *insn) {
  uint32_t code = insn->code, field = thumb_immediate12(code), operation = bits(code, 24, 21);
  decode_operation(insn, 0, field >= 0x400);
  int32_t value = (int32_t)(thumb_expand_immediate(field) & INT32_MAX);
  if (RN == SP && RD == SP && (operation == 8 || operation == 13))
    insn->stack_change = operation == 8 ? value : -value;
}

static void decode_plain_immediate(Thumb *insn) {
  enum { ADDW = 0, MOVW = 4, SUBW = 10, MOVT = 12, BFI = 22, FIRST_BIT_FIELD = 16, UBFX = 28 };
  uint32_t code = insn->code, operation = bits(code, 24, 20);
  if (operation == ADDW || operation == SUBW) {
    set(insn, RN == PC ? OP_ADDRESS : OP_PLAIN, optional(RN), RD);
    if (RN == PC) insn->offset = thumb_adr_offset(code);
    if (RN == SP && RD == SP) insn->stack_change = thumb_adr_offset(code);
  } else if (operation == MOVW || operation == MOVT) {
    set(insn, OP_PLAIN, operation == MOVT ? RD : 0, RD);
  } else if (BIT(26) || BIT(5)) {
    return;
  } else if (operation == BFI) {
    set(insn, OP_PLAIN, optional(RN) | RD, RD);
  } else if (operation >= FIRST_BIT_FIELD && operation <= UBFX && operation % 2 == 0) {
    set(insn, OP_PLAIN, RN, RD);
  }
}

static void decode_control(Thumb *insn) {
  uint32_t code = insn->code;
  if ((code & 0xfff0f000) == 0xf7f0a000) insn->op = OP_TRAP;
  else if (code == THUMB_NOP_W) insn->op = OP_NOP;
  else if (code > THUMB_NOP_W && code <= THUMB_NOP_W + 4) insn->op = OP_SYSTEM;
  else if (code == 0xf3bf8f2f) insn->op = OP_STORE_EXCLUSIVE;              // clrex
  else if (code >= 0xf3bf8f40 && code <= 0xf3bf8f6f) insn->op = OP_SYSTEM; // barriers
  else if ((code & 0xfffff000) == 0xf3ef8000) set(insn, OP_SYSTEM, THUMB_FLAGS | SP, RD); // mrs
  else if ((code & 0xfff0f300) == 0xf3808000)
    set(insn, OP_SYSTEM, RN | THUMB_FLAGS | SP, THUMB_FLAGS | SP); // msr
}

static void decode_branch(Thumb *insn) {
  uint32_t code = insn->code, condition = bits(code, 25, 22);
  if (BIT(12)) {
    set(insn, BIT(14) ? OP_CALL : OP_BRANCH, 0, BIT(14) ? LR : 0);
    insn->offset = thumb_offset24(code);
  } else if (!BIT(14) && condition < THUMB_ALWAYS) {
    set(insn, OP_BRANCH, thumb_condition_flags(condition), 0);
    insn->condition = (uint8_t)condition;
    insn->offset = thumb_offset19(code);
  } else {
    decode_control(insn);
  }
}

static void decode_single(Thumb *insn) {
  uint32_t code = insn->code, width = 1U << bits(code, 22, 21);
  bool is_load = BIT(20), is_word = width == 4;
  if (width == 8 || (BIT(24) && (!is_load || is_word))) return;
  if (RT == PC && width == 2) return;
  uint32_t data = is_load && width == 1 ? optional(RT) : RT; // pld and pli
  if (RN == PC) {
    if (is_load && RT != PC) set_literal(insn, RT, bits(code, 11, 0), width);
    return;
  }
  if (BIT(23)) {
    set_access(insn, OP_PLAIN, RN, data);
  } else if (!bits(code, 11, 6)) {
    set_access(insn, OP_PLAIN, RN | RM, data);
  } else if (BIT(11) && (BIT(10) || BIT(8))) {
    set_access(insn, OP_PLAIN, RN, data);
    if (BIT(8) && !data) insn->op = OP_UNKNOWN;
    if (BIT(8)) write_back(insn, BIT(9), bits(code, 7, 0));
  }
  note_load_of_pc(insn);
}

static void decode_register_operation(Thumb *insn) {
  uint32_t code = insn->code, first = bits(code, 23, 20), second = bits(code, 7, 4);
  if (RT != PC) return;
  if (first < 8 && !second) { // a shift by zero keeps the carry
    uint32_t flags = BIT(20) ? THUMB_NZ | THUMB_C : 0;
    set(insn, OP_PLAIN, RN | RM | (flags & THUMB_C), RD | flags);
  } else if (first < 6 && second >= 8 && second < 12) { // extend and add
    set(insn, OP_PLAIN, optional(RN) | RM, RD);
  } else if (first >= 8 && second < 8   ? first % 4 != 3 && second % 4 != 3 // parallel
             : first == 8 || first == 9 ? second < 12                       // saturating, reversing
                                        : (first == 10 || first == 11) && second == 8) { // sel, clz
    set(insn, OP_PLAIN, RN | RM, RD);
  }
}

static void decode_multiply(Thumb *insn) {
  // For each first opcode, a bit for each second one that exists.
  static const uint16_t defined[16] = {0x3, 0xf,    0x3, 0x3,    0x3,    0x3,    0x3,  0x1,
                                       0x1, 0x8000, 0x1, 0x8000, 0x3f01, 0x3000, 0x41, 0};
  uint32_t code = insn->code, first = bits(code, 23, 20);
  if (!(defined[first] >> bits(code, 7, 4) & 1)) return;
  bool must_accumulate = first == 6 || (first == 0 && BIT(4));
  if (first < 8) set(insn, OP_PLAIN, RN | RM | (must_accumulate ? RT : optional(RT)), RD);
  else if (first == 9 || first == 11) set(insn, RT == PC ? OP_PLAIN : OP_UNKNOWN, RN | RM, RD);
  else set(insn, OP_PLAIN, RN | RM | (first >= 12 ? RT | RD : 0), RT | RD);
}

static void decode_float_access(Thumb *insn) {
  uint32_t code = insn->code, distance = bits(code, 7, 0) * 4;
  bool indexes = BIT(24), adds = BIT(23), writes_back = BIT(21);
  if (bits(code, 24, 21) == 2) {
    if ((code & 0xd0) == 0x10) set_access(insn, OP_PLAIN, 0, RT | RN); // vmov of two registers
  } else if (indexes && !writes_back) {
    if (RN == PC && BIT(20)) set_literal(insn, 0, distance, BIT(8) ? 8 : 4);
    else set(insn, OP_PLAIN, RN, 0);
  } else if (indexes != adds && distance <= 128 && !(BIT(8) && BIT(0))) {
    set(insn, OP_PLAIN, RN, 0);
    if (writes_back) write_back(insn, adds, distance);
  }
}

static void decode_float(Thumb *insn) {
  uint32_t code = insn->code;
  if (bits(code, 11, 9) != 5 || bits(code, 25, 24) == 3) return;
  if (BIT(28)) { // vsel reads the flags; vmaxnm, vrint and vcvt do not
    if (BIT(25) && !BIT(4) && (BIT(23) || !BIT(6)))
      set(insn, OP_PLAIN, BIT(23) ? 0 : THUMB_NZ | THUMB_V, 0);
  } else if (!BIT(25)) {
    decode_float_access(insn);
  } else if (!BIT(4)) {
    insn->op = OP_PLAIN;
  } else if (code == 0xeef1fa10) { // vmrs APSR_nzcv, fpscr
    set(insn, OP_PLAIN, 0, THUMB_FLAGS);
  } else if ((code & 0xffef0fff) == 0xeee10a10) { // other moves of fpscr
    set_access(insn, OP_SYSTEM, 0, RT);
  } else if ((code & 0xffe00f7f) == 0xee000a10 || (code & 0xffc00f7f) == 0xee000b10) {
    set_access(insn, OP_PLAIN, 0, RT);
  }
}

void thumb_decode_wide(Thumb *insn) {
  uint32_t code = insn->code;
  if (bits(code, 28, 27) == 2) {
    if (BIT(15)) decode_branch(insn);
    else if (BIT(25)) decode_plain_immediate(insn);
    else decode_modified_immediate(insn);
  } else if (BIT(26)) {
    decode_float(insn);
    insn->has_effects = true;
  } else if (!BIT(28)) {
    if (BIT(25)) decode_shifted_register(insn);
    else if (BIT(22)) decode_dual(insn);
    else decode_multiple(insn);
  } else if (!BIT(25)) {
    decode_single(insn);
  } else if (BIT(24)) {
    decode_multiply(insn);
  } else {
    decode_register_operation(insn);
  }
}

// The 16-bit encodings, in the order of chapter A5.2 of the ARMv7-M manual.
#include "arch/arm/isa/decode.h"

#include "arch/arm/isa/thumb.h"

#define SP thumb_register(THUMB_SP)
#define LR thumb_register(THUMB_LR)
#define PC thumb_register(THUMB_PC)

uint32_t thumb_condition_flags(unsigned condition) {
  static const uint32_t by_pair[] = {
      THUMB_Z, THUMB_C, THUMB_N, THUMB_V, THUMB_C | THUMB_Z, THUMB_N | THUMB_V, THUMB_NZ | THUMB_V,
      0};
  return by_pair[condition / 2];
}

static uint32_t low(const Thumb *insn, unsigned at) {
  return thumb_register(bits(insn->code, at + 2, at));
}

static void set(Thumb *insn, ThumbOp op, uint32_t reads, uint32_t writes) {
  insn->op = op;
  insn->reads = reads;
  insn->writes = writes;
}

// `flags` is what an instruction that only sets flags outside IT blocks may set.
static void decode_shift_add_move(Thumb *insn, uint32_t flags) {
  uint32_t code = insn->code, rd = low(insn, 0), rn = low(insn, 3), rdn = low(insn, 8);
  switch (bits(code, 13, 11)) {
  case 0: set(insn, OP_PLAIN, rn, rd | (flags & (bits(code, 10, 6) ? ~THUMB_V : THUMB_NZ))); break;
  case 1:
  case 2: set(insn, OP_PLAIN, rn, rd | (flags & ~THUMB_V)); break;
  case 3: set(insn, OP_PLAIN, rn | (bits(code, 10, 10) ? 0 : low(insn, 6)), rd | flags); break;
  case 4: set(insn, OP_PLAIN, 0, rdn | (flags & THUMB_NZ)); break;
  case 5: set(insn, OP_PLAIN, rdn, THUMB_FLAGS); break;
  default: set(insn, OP_PLAIN, rdn, rdn | flags);
  }
}

static void decode_arithmetic(Thumb *insn, uint32_t flags) {
  enum { AND, EOR, LSL, LSR, ASR, ADC, SBC, ROR, TST, NEG, CMP, CMN, ORR, MUL, BIC, MVN };
  uint32_t rd = low(insn, 0), rm = low(insn, 3);
  switch (bits(insn->code, 9, 6)) {
  case LSL:
  case LSR:
  case ASR:
  case ROR: set(insn, OP_PLAIN, rd | rm | (flags & THUMB_C), rd | (flags & ~THUMB_V)); break;
  case ADC:
  case SBC: set(insn, OP_PLAIN, rd | rm | THUMB_C, rd | flags); break;
  case TST: set(insn, OP_PLAIN, rd | rm, THUMB_NZ); break;
  case NEG: set(insn, OP_PLAIN, rm, rd | flags); break;
  case CMP:
  case CMN: set(insn, OP_PLAIN, rd | rm, THUMB_FLAGS); break;
  case MVN: set(insn, OP_PLAIN, rm, rd | (flags & THUMB_NZ)); break;
  default: set(insn, OP_PLAIN, rd | rm, rd | (flags & THUMB_NZ));
  }
}

static void decode_high_registers(Thumb *insn) {
  uint32_t code = insn->code, rm = thumb_register(bits(code, 6, 3));
  uint32_t rd = thumb_register(bits(code, 7, 7) << 3 | bits(code, 2, 0));
  ThumbOp jump = rm == LR ? OP_RETURN : OP_JUMP_REGISTER;
  switch (bits(code, 9, 8)) {
  case 0: set(insn, rd == PC ? OP_UNKNOWN : OP_PLAIN, rd | rm, rd); break;
  case 1: set(insn, OP_PLAIN, rd | rm, THUMB_FLAGS); break;
  case 2:
    if (rd == PC) set(insn, jump, rm, 0);
    else if (code == 0x46c0) insn->op = OP_NOP; // mov r8, r8
    else set(insn, OP_PLAIN, rm, rd);
    break;
  default:
    if (bits(code, 2, 0)) break; // bxns and blxns
    if (bits(code, 7, 7)) set(insn, OP_CALL_REGISTER, rm, LR);
    else set(insn, jump, rm, 0);
  }
}

static void set_access(Thumb *insn, bool is_load, uint32_t address, uint32_t data) {
  set(insn, OP_PLAIN, address | (is_load ? 0 : data), is_load ? data : 0);
  insn->loads = is_load;
  insn->has_effects = !is_load;
}

static void decode_push_pop(Thumb *insn) {
  bool is_pop = bits(insn->code, 11, 11), extra = bits(insn->code, 8, 8);
  uint32_t list = bits(insn->code, 7, 0);
  int32_t size = 4 * (__builtin_popcount(list) + extra);
  if (!size) return;
  if (is_pop) set(insn, extra ? OP_RETURN : OP_PLAIN, SP, SP | list);
  else set(insn, OP_PLAIN, SP | list | (extra ? LR : 0), SP);
  insn->loads = is_pop;
  insn->has_effects = !is_pop;
  insn->stack_change = is_pop ? size : -size;
}

static void decode_if_then(Thumb *insn) {
  uint32_t mask = bits(insn->code, 3, 0), condition = bits(insn->code, 7, 4);
  if (!mask) {
    if (condition <= 4) insn->op = condition ? OP_SYSTEM : OP_NOP;
  } else if (condition <= THUMB_ALWAYS) {
    set(insn, OP_IT, thumb_condition_flags(condition), 0);
    insn->condition = (uint8_t)condition;
    insn->width = (uint8_t)(4 - __builtin_ctz(mask));
  }
}

static void decode_miscellaneous(Thumb *insn) {
  uint32_t code = insn->code;
  switch (bits(code, 11, 8)) {
  case 0x0:
    set(insn, OP_PLAIN, SP, SP);
    insn->stack_change = (int32_t)bits(code, 6, 0) * (bits(code, 7, 7) ? -4 : 4);
    break;
  case 0x1:
  case 0x3:
  case 0x9:
  case 0xb:
    set(insn, OP_BRANCH_IF_ZERO, low(insn, 0), 0);
    insn->offset = (int32_t)thumb_offset6(code);
    break;
  case 0x2: set(insn, OP_PLAIN, low(insn, 3), low(insn, 0)); break;
  case 0x4:
  case 0x5:
  case 0xc:
  case 0xd: decode_push_pop(insn); break;
  case 0x6:
    if ((code & 0xffec) == 0xb660) insn->op = OP_SYSTEM; // cps
    break;
  case 0xa:
    if (bits(code, 7, 6) != 2) set(insn, OP_PLAIN, low(insn, 3), low(insn, 0));
    break;
  case 0xe: insn->op = OP_EXCEPTION; break;
  case 0xf: decode_if_then(insn); break;
  default: break;
  }
}

static void decode_conditional(Thumb *insn) {
  uint32_t condition = bits(insn->code, 11, 8);
  if (condition >= THUMB_ALWAYS) {
    insn->op = condition == THUMB_ALWAYS ? OP_TRAP : OP_EXCEPTION;
    return;
  }
  set(insn, OP_BRANCH, thumb_condition_flags(condition), 0);
  insn->condition = (uint8_t)condition;
  insn->offset = (int32_t)sign_extend(insn->code, 8) * 2;
}

static void set_from_pc(Thumb *insn, ThumbOp op) {
  set(insn, op, 0, low(insn, 8));
  insn->offset = (int32_t)bits(insn->code, 7, 0) * 4;
  insn->width = op == OP_LITERAL ? 4 : 0;
}

static void decode_narrow(Thumb *insn, uint32_t flags) {
  uint32_t code = insn->code;
  bool is_load = bits(code, 11, 11);
  switch (code >> 12) {
  case 0x4:
    if (is_load) set_from_pc(insn, OP_LITERAL);
    else if (bits(code, 10, 10)) decode_high_registers(insn);
    else decode_arithmetic(insn, flags);
    break;
  case 0x5:
    set_access(insn, bits(code, 11, 9) >= 3, low(insn, 3) | low(insn, 6), low(insn, 0));
    break;
  case 0x6:
  case 0x7:
  case 0x8: set_access(insn, is_load, low(insn, 3), low(insn, 0)); break;
  case 0x9: set_access(insn, is_load, SP, low(insn, 8)); break;
  case 0xa:
    if (is_load) set(insn, OP_PLAIN, SP, low(insn, 8));
    else set_from_pc(insn, OP_ADDRESS);
    break;
  case 0xb: decode_miscellaneous(insn); break;
  case 0xc:
    if (!bits(code, 7, 0)) break;
    set_access(insn, is_load, low(insn, 8), bits(code, 7, 0));
    insn->writes |= low(insn, 8);
    break;
  case 0xd: decode_conditional(insn); break;
  case 0xe:
    insn->op = OP_BRANCH;
    insn->offset = (int32_t)sign_extend(code, 11) * 2;
    break;
  default: decode_shift_add_move(insn, flags);
  }
}

Thumb thumb_decode(Bytes bytes, bool in_it_block) {
  Thumb insn = {.code = load16(bytes.data), .size = 2, .condition = THUMB_ALWAYS};
  if (!thumb_is_wide((uint16_t)insn.code)) {
    decode_narrow(&insn, in_it_block ? 0 : THUMB_FLAGS);
  } else if (bytes.size >= 4) {
    insn.code = thumb_load32(bytes.data);
    insn.size = 4;
    thumb_decode_wide(&insn);
  }
  // Each use of the PC that is understood has been turned into an op of its own.
  if ((insn.reads | insn.writes) & PC) insn.op = OP_UNKNOWN;
  return insn;
}

Thumb thumb_decode_code(uint32_t code) {
  uint8_t bytes[4];
  thumb_store32(bytes, code > UINT16_MAX ? code : code << 16);
  return thumb_decode((Bytes){bytes, sizeof bytes}, false);
}

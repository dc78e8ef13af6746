// Most 16-bit instructions set the flags. Where those are dead, they can stand in for 32-bit ones.
#include "arch/arm/rewrite.h"
#include "arch/arm/thumb.h"

enum { AND, BIC, ORR, ORN, EOR, ADD = 8, SUB = 13, RSB }; // of the wide encodings

typedef struct Fields {
  uint32_t operation, rd, rn, rm;
} Fields;

static uint32_t narrow_immediate(Fields in, uint32_t value) {
  bool subtracts = in.operation == SUB;
  if (in.operation == ORR && in.rn == THUMB_PC && value < 256) return 0x2000 | in.rd << 8 | value;
  if (in.rn > 7) return 0;
  if (in.operation == AND && value == 0xff) return 0xb2c0 | in.rn << 3 | in.rd; // uxtb
  if (in.operation == RSB && !value) return 0x4240 | in.rn << 3 | in.rd;
  if (in.operation != ADD && !subtracts) return 0;
  if (value < 8) return (subtracts ? 0x1e00 : 0x1c00) | value << 6 | in.rn << 3 | in.rd;
  return in.rd == in.rn && value < 256 ? (subtracts ? 0x3800 : 0x3000) | in.rd << 8 | value : 0;
}

// For the 16-bit forms whose first operand is also their result.
static uint32_t two_operands(uint32_t opcode, Fields in, bool commutes) {
  if (in.rn > 7) return 0;
  if (in.rd == in.rn) return opcode | in.rm << 3 | in.rd;
  return commutes && in.rd == in.rm ? opcode | in.rn << 3 | in.rd : 0;
}

static uint32_t narrow_register(Fields in, uint32_t shift, uint32_t amount) {
  if (in.operation == ORR && in.rn == THUMB_PC && shift < 3)
    return shift << 11 | amount << 6 | in.rm << 3 | in.rd;
  if (shift || amount) return 0;
  switch (in.operation) {
  case AND: return two_operands(0x4000, in, true);
  case EOR: return two_operands(0x4040, in, true);
  case ORR: return two_operands(0x4300, in, true);
  case BIC: return two_operands(0x4380, in, false);
  case ORN: return in.rn == THUMB_PC ? 0x43c0 | in.rm << 3 | in.rd : 0;
  case ADD:
  case SUB:
    return in.rn > 7 ? 0
                     : (in.operation == ADD ? 0x1800 : 0x1a00) | in.rm << 6 | in.rn << 3 | in.rd;
  default: return 0;
  }
}

uint32_t thumb_narrow(uint32_t code) {
  static const uint16_t shifts[] = {0x4080, 0x40c0, 0x4100, 0x41c0};
  Fields in = {bits(code, 24, 21), bits(code, 11, 8), bits(code, 19, 16), bits(code, 3, 0)};
  uint32_t rt = bits(code, 15, 12);
  if (in.rd > 7) return 0;
  if ((code & 0xfa108000) == 0xf0000000)
    return narrow_immediate(in, thumb_expand_immediate(thumb_immediate12(code)));
  // An ldm does not write back to a register that it loads.
  if ((code & 0xfff000ff) == 0xe9d00000 && rt < in.rd && (in.rn == rt || in.rn == in.rd))
    return 0xc800 | in.rn << 8 | thumb_register(rt) | thumb_register(in.rd);
  if (in.rm > 7) return 0;
  if ((code & 0xfe108000) == 0xea000000)
    return narrow_register(in, bits(code, 5, 4), bits(code, 14, 12) << 2 | bits(code, 7, 6));
  if ((code & 0xff90f0f0) == 0xfa00f000) return two_operands(shifts[bits(code, 22, 21)], in, false);
  return (code & 0xfff0f0f0) == 0xfb00f000 ? two_operands(0x4340, in, true) : 0; // mul
}

static void narrow(Insn *insn) {
  uint32_t code = thumb_narrow(thumb_load32(insn->bytes));
  if (!code) return;
  uint8_t bytes[2];
  store16(bytes, code);
  Thumb thumb = thumb_decode((Bytes){bytes, sizeof bytes}, false);
  if (thumb.writes & THUMB_FLAGS & insn->live) return;
  insn_set_kind(insn, KIND_NARROWED, code);
  insn->key = code;
  insn->writes |= thumb.writes & THUMB_FLAGS;
  insn->cost = 2;
}

void arm_narrow(Program *program) {
  FOR_EACH (const Code *code, program->codes)
    FOR_EACH_REF (Insn *insn, code->insns)
      if (insn->size == 4 && insn->flow == FLOW_NEXT && insn_kind(insn) == KIND_PLAIN &&
          !insn->ref.symbol &&
          !(insn->flags & (INSN_FROZEN | INSN_MADE | INSN_INLINED | INSN_CONDITIONAL)))
        narrow(insn);
}

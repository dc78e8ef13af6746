// The register fields of integer instructions, for renaming and reordering.
#include "arch/riscv/rewrite/rewriter.h"

static const unsigned FIELD_AT[3] = {7, 15, 20};
static const uint32_t COMPRESSIBLE = 0xff00;

// Which of rd, rs1 and rs2 the instruction has, as bits. Zero if it has to stay as it is.
static unsigned fields_of(const Insn *insn) {
  switch (opcode_of(insn->operand)) {
  case OP_LUI: return 1;
  case OP_LOAD:
  case OP_IMM:
  case OP_IMM_32: return insn->key & KEY_PAIR ? 1 : 3;
  case OP_STORE:
  case OP_BRANCH: return 6;
  case OP_REG:
  case OP_REG_32: return 7;
  default: return 0;
  }
}

static bool is_move(uint32_t word) {
  return (word & 0xfe0ff07f) == OP_REG && rd_of(word) && rs2_of(word);
}

static bool commutes(uint32_t word) {
  unsigned funct3 = funct3_of(word);
  return (opcode_of(word) == OP_REG || opcode_of(word) == OP_REG_32) && !(word >> 25) &&
         (funct3 == 0 || funct3 == 4 || funct3 >= 6) && rs1_of(word) && rs2_of(word);
}

// Registers that are not renamable stay.
static uint32_t with_trial_registers(const Insn *insn, unsigned rd, unsigned rs1, unsigned rs2) {
  unsigned trial[] = {rd, rs1, rs2};
  uint32_t word = insn->operand;
  for (unsigned i = 0; i < 3; i++)
    if (fields_of(insn) >> i & 1 && (word >> FIELD_AT[i] & 31) >= T0)
      word = (word & ~(31U << FIELD_AT[i])) | trial[i] << FIELD_AT[i];
  return word;
}

static bool is_near_test_of_zero(const Insn *insn) {
  enum { LIKELY_REACH = 300 }; // in input bytes, of which some will go
  return funct3_of(insn->operand) < 2 && rs2_of(insn->operand) == ZERO && is_local_jump(insn) &&
         insn->target->offset - insn->offset + LIKELY_REACH < 2 * LIKELY_REACH;
}

static void find_short_form(const Insn *insn, bool is_64bit, Operands *operands) {
  operands->short_registers = COMPRESSIBLE | ((1 << T0) - 1);
  if (opcode_of(insn->operand) == OP_BRANCH) {
    operands->saving = is_near_test_of_zero(insn) ? 2 : 0;
    return;
  }
  if (!riscv_compress(with_trial_registers(insn, 8, 8, 9), is_64bit)) return;
  operands->short_is_tied = !riscv_compress(with_trial_registers(insn, 10, 8, 9), is_64bit);
  if (riscv_compress(with_trial_registers(insn, 16, 16, 17), is_64bit))
    operands->short_registers = ANY_OPERAND;
  operands->saving = operands->short_is_tied || operands->short_registers != ANY_OPERAND ? 2 : 0;
}

bool riscv_get_operands(const Program *program, const Insn *insn, Operands *operands) {
  uint32_t word = insn->operand, type = insn->ref.type;
  unsigned fields = fields_of(insn);
  bool is_64bit = program->link->target->is_64bit;
  bool is_address = insn->key & KEY_PAIR ||
                    (insn->key & KEY_RELAXABLE &&
                     (type == R_RISCV_HI20 || type == R_RISCV_LO12_I || type == R_RISCV_LO12_S));
  // What writes x0 is a hint or a marker.
  if (!fields || insn->limits.is_unshared || (fields & 1 && !rd_of(word)) ||
      (insn->flow == FLOW_NEXT ? insn->ref.symbol && !is_address : insn->flow != FLOW_JUMP))
    return false;
  *operands = (Operands){.commutes = commutes(word)};
  for (unsigned i = 0; i < 3; i++) {
    unsigned reg = word >> FIELD_AT[i] & 31;
    operands->registers[i] = fields >> i & 1 && reg ? (uint8_t)reg : NO_REGISTER;
  }
  if (is_address) return true;
  if (is_move(word)) {
    *operands =
        (Operands){{(uint8_t)rd_of(word), (uint8_t)rs2_of(word), NO_REGISTER}, .is_move = true};
  } else if ((word & 0xfff0707f) == OP_IMM && rs1_of(word)) {
    operands->is_move = true;
  } else if (insn->function->code->variant) {
    find_short_form(insn, is_64bit, operands);
  }
  operands->is_stack_slot =
      insn_loads_or_stores(insn) && rs1_of(word) == SP && funct3_of(word) == (is_64bit ? 3 : 2);
  operands->slot = (int16_t)(is_store(word) ? s_immediate(word) : i_immediate(word));
  return true;
}

void riscv_set_operands(const Program *program, Arena *arena, Insn *insn,
                        const uint8_t registers[3]) {
  (void)arena;
  uint32_t word = insn->operand;
  insn->reads = insn->writes = 0;
  for (unsigned i = 0; i < 3; i++) {
    if (registers[i] == NO_REGISTER) continue;
    unsigned at = FIELD_AT[i + (i && is_move(insn->operand))];
    word = (word & ~(31U << at)) | (uint32_t)registers[i] << at;
    *(i ? &insn->reads : &insn->writes) |= register_bit(registers[i]);
  }
  insn->operand = insn->key & KEY_PAIR ? with_rs1(word, rd_of(word)) : word;
  insn->key = (insn->key & ~(uint64_t)UINT32_MAX) | insn->operand;
  bool may_be_short = insn->function->code->variant;
  if (insn->flow == FLOW_JUMP)
    insn->cost = may_be_short && insn->reads & COMPRESSIBLE && is_near_test_of_zero(insn) ? 2 : 4;
  else if (!insn->ref.symbol)
    insn->cost = may_be_short && riscv_compress(word, program->link->target->is_64bit) ? 2 : 4;
  insn->near_cost = insn->cost;
}

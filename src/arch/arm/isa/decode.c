#include "arch/arm/isa/decode.h"

static ThumbOp classify(const Operation *op) {
  bool is_direct = op->transfer.target.kind == SOURCE_PC;
  if (!op->size) return OP_UNKNOWN;
  switch (op->transfer.kind) {
  case TRANSFER_JUMP:
    return !is_direct ? OP_JUMP_REGISTER : op->sources[0].kind ? OP_BRANCH_IF_ZERO : OP_BRANCH;
  case TRANSFER_CALL: return is_direct ? OP_CALL : OP_CALL_REGISTER;
  case TRANSFER_RETURN: return OP_RETURN;
  case TRANSFER_TABLE: return OP_TABLE_BRANCH;
  case TRANSFER_TRAP: return OP_EXCEPTION;
  case TRANSFER_STOP: return OP_TRAP;
  default: break;
  }
  if (op->memory.is_exclusive) return operation_loads(op) ? OP_LOAD_EXCLUSIVE : OP_STORE_EXCLUSIVE;
  if (op->memory.base.kind == SOURCE_PC) return OP_LITERAL;
  if (op->sources[0].kind == SOURCE_PC) return OP_ADDRESS;
  switch (op->effect) {
  case EFFECT_NO_OPERATION: return OP_NOP;
  case EFFECT_PREDICATE: return OP_IT;
  case EFFECT_SYSTEM: return OP_SYSTEM;
  default: return OP_PLAIN;
  }
}

static Thumb digest(uint32_t code, bool in_it_block) {
  Operation op;
  thumb_describe(code, in_it_block, &op);
  bool from_pc = op.memory.base.kind == SOURCE_PC;
  Thumb insn = {code,
                classify(&op),
                (uint32_t)op.reads,
                (uint32_t)op.writes,
                .stack_change = op.stack_change,
                .size = (uint8_t)thumb_size(code),
                .condition = THUMB_ALWAYS,
                .width = from_pc ? op.memory.size : 0,
                .loads = operation_loads(&op) && !from_pc && op.effect != EFFECT_UNFOLLOWED,
                .has_effects = operation_stores(&op) || op.effect == EFFECT_UNFOLLOWED};
  if (insn.op == OP_LITERAL) insn.offset = op.memory.offset;
  else if (insn.op == OP_ADDRESS) insn.offset = op.sources[0].immediate - THUMB_PC_BIAS;
  else if (op.transfer.target.kind == SOURCE_PC)
    insn.offset = op.transfer.target.immediate - THUMB_PC_BIAS;
  if (op.transfer.condition == CONDITION_FLAGS)
    insn.condition = (uint8_t)(insn.size == 2 ? bits(code, 11, 8) : bits(code, 25, 22));
  if (insn.op == OP_IT) {
    insn.condition = (uint8_t)bits(code, 7, 4);
    insn.width = (uint8_t)(4 - __builtin_ctz(code));
  }
  if (thumb_reads_special_register(code) || thumb_writes_special_register(code)) {
    insn.reads |= THUMB_FLAGS | thumb_register(THUMB_SP);
    if (!bits(code, 21, 21)) insn.writes |= THUMB_FLAGS | thumb_register(THUMB_SP);
  }
  return insn;
}

Thumb thumb_decode(Bytes bytes, bool in_it_block) {
  return digest(bytes.size < 4 ? load16(bytes.data) : thumb_code_at(bytes.data), in_it_block);
}

Thumb thumb_decode_code(uint32_t code) { return digest(code, false); }

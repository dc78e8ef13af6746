// The Operation of a RISC-V Insn, by the rules in code/isa.h.
#include <assert.h>

#include "arch/riscv/rewrite/rewriter.h"

static AddressPart part_named_by(uint32_t type) {
  switch (type) {
  case R_RISCV_HI20:
  case R_RISCV_PCREL_HI20: return PART_UPPER;
  case R_RISCV_LO12_I:
  case R_RISCV_LO12_S: return PART_LOWER;
  default: return PART_UNKNOWN; // an offset from tp, or the address of an entry in .got
  }
}

// A pair is an auipc and the addi or the load that overwrites its register.
static void describe_pair(Operation *operation) {
  Source address = reference_source(PART_WHOLE);
  operation->reads = 0;
  if (operation->memory.kind) operation->memory.base = address;
  else operation->sources[0] = address;
  operation->has_unknown_stack_change = operation->writes & register_bit(SP);
}

const Reloc *riscv_describe_insn(const Program *program, const Insn *insn, Operation *operation) {
  const Reloc *ref = &insn->ref;
  uint32_t word = insn->operand;
  bool is_direct = insn->flow == FLOW_JUMP || insn->flow == FLOW_CALL;
  if (!word) { // c.unimp has no 32-bit form
    *operation = empty_operation(2);
    operation->transfer.kind = TRANSFER_STOP;
    return NULL;
  }
  if (is_direct && !is_branch(word)) word = encode_jal(insn->flow == FLOW_CALL ? insn->link : ZERO);
  riscv_describe_word(riscv_core(program->link), word, operation);
  assert(operation->size); // Only known instructions are lifted.
  if (is_direct) {
    operation->transfer.target = reference_source(PART_WHOLE);
    operation->writes |= insn->writes; // a far jump goes through a register
    return ref;
  }
  if (!ref->symbol || ref->type == R_RISCV_TPREL_ADD || insn->flow == FLOW_RETURN) return NULL;
  if (insn->key & KEY_PAIR) {
    describe_pair(operation);
    return ref;
  }
  // A %pcrel_lo names the label of its auipc, whose relocation names the address.
  AddressPart part = part_named_by(ref->type);
  const Reloc *high = riscv_paired_high(ref);
  if (high && high->type == R_RISCV_PCREL_HI20 &&
      (!ref->addend || ref->symbol->type == STT_SECTION))
    part = PART_LOWER;
  riscv_replace_immediate(word, reference_source(part), operation);
  return high ? high : ref;
}

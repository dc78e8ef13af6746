// Finds the functions that are best left alone, and the uses of registers that no instruction
// shows.
#include "arch/arm/isa/thumb.h"
#include "arch/arm/rewrite/rewrite.h"
#include "base/text.h"
#include "code/tasks.h"

enum { ARGUMENT_REGISTERS = 0xf };

// A bl within a function is a jump, unless something there can return from it. For that it would
// have to read lr, which compiled code does only in its first block.
static bool may_have_subroutines(const Function *function) {
  bool is_first_block = true, reads_lr_later = false, has_far_jump = false;
  FOR_EACH_INSN (insn, function) {
    if (insn->flow == FLOW_PADDING || insn->flow == FLOW_DATA) continue;
    is_first_block &= insn == function->first || !(insn->operand & MARK_TARGETED);
    Registers reads = insn->flow == FLOW_JUMP ? insn->reads : insn_decode(insn).reads;
    reads_lr_later |= !is_first_block && reads & REGISTER_LR;
    has_far_jump |= insn_kind(insn) == KIND_FAR_JUMP;
  }
  return has_far_jump && reads_lr_later;
}

// Code that switches contexts loads lr for whatever it goes on to, not for itself.
static void follow_link(Insn *setter) {
  const Function *function = setter->function;
  Insn *insn = setter + 1;
  for (ptrdiff_t left = function->last - function->first; left && insn < function->last; left--) {
    if (insn->flow == FLOW_RETURN) insn->reads |= REGISTER_LR;
    if ((insn->reads | insn->writes) & REGISTER_LR) return;
    if (insn_continues(insn)) insn++;
    else if (insn->target && insn->target->function == function) insn = insn->target;
    else return;
  }
}

static bool restores_flags(const Insn *insn) {
  if (insn->flow != FLOW_NEXT || !insn->limits.is_unshared) return false;
  Operation op;
  insn_describe_bytes(insn, &op);
  return op.effect == EFFECT_SYSTEM && op.writes & THUMB_FLAGS;
}

// Code that restores the flags does so for whatever it returns to.
static void follow_flags(Function *function) {
  bool sets_flags = false;
  FOR_EACH_INSN (insn, function) sets_flags |= restores_flags(insn);
  if (sets_flags) __atomic_fetch_or(&function->live_at_return, THUMB_FLAGS, __ATOMIC_RELAXED);
}

// Compilers make tail calls with bx, and keep `mov pc` for the cases of a switch.
static bool is_compiled_switch(const Insn *insn) {
  const Function *function = insn->function;
  return insn->flow == FLOW_JUMP_INDIRECT && insn->size == 2 && !thumb_is_bx(insn_code(insn)) &&
         !insn->effects.is_conditional && function->has_cases && function->code->is_compiled &&
         !function->frozen;
}

// On ARMv6-M a jump to shared code may need a veneer, and that needs a stack. Code that uses none
// may have none.
static void keep_stackless(const Function *function) {
  if (function->code->variant & ARM_HAS_MOVW) return;
  FOR_EACH_INSN (insn, function)
    if (insn->effects.uses_stack) return;
  FOR_EACH_INSN (insn, function) insn->limits.is_unshared = true;
}

// It has proved to be no tail call. But a bx may still be a return, and one of several jumps may be
// inline assembly that starts another program.
static void widen_switch(Insn *insn, size_t switches) {
  Operation op;
  insn_describe_bytes(insn, &op);
  if (op.transfer.kind != TRANSFER_JUMP) return;
  bool may_return = thumb_is_bx(insn_code(insn)) || insn->effects.is_conditional;
  if (insn->size == 2) insn->reads = op.reads | (may_return ? REGISTER_LR - 1 : 0);
  if (switches > 1) insn->reads |= ARGUMENT_REGISTERS;
}

static void inspect_function(Function *function) {
  keep_stackless(function);
  follow_flags(function);
  arm_limit_renaming(function);
  if (function->symbol && starts_with(function->symbol->name, "__gnu_thumb1_case_"))
    function_freeze(function, "reads a table at its return address");
  size_t switches = function_count_switches(function);
  bool has_far_jump = false;
  FOR_EACH_INSN (insn, function) {
    if (insn->flow == FLOW_PADDING) continue;
    if (insn->flow == FLOW_NEXT && insn->writes & REGISTER_LR) follow_link(insn);
    if (is_compiled_switch(insn)) insn->flow = FLOW_SWITCH;
    if (insn->flow == FLOW_SWITCH) widen_switch(insn, switches);
    if (insn->operand & MARK_TIGHT)
      function_freeze(function, "has a branch or load at the limit of its reach");
    has_far_jump |= insn_kind(insn) == KIND_FAR_JUMP;
  }
  if (!has_far_jump) return;
  if (may_have_subroutines(function)) function_freeze(function, "calls a part of itself");
  for (Insn *insn = function->first; function->frozen && insn < function->last; insn++) {
    if (insn->flow != FLOW_JUMP || insn_kind(insn) != KIND_FAR_JUMP) continue;
    insn->effects.is_conditional = true;
    insn->reads = ALL_REGISTERS;
  }
}

static void inspect_code(void *context, Code *code, Worker *worker) {
  (void)context, (void)worker;
  arm_find_own_hazards(code);
  FOR_EACH_REF (Function *function, code->functions) inspect_function(function);
}

void arm_inspect(Program *program) {
  arm_prepare_operands(program);
  arm_check_addresses(program);
  each_code(program, NULL, inspect_code, NULL);
}

// Finds the registers that each function computes with before it writes them.
//
// Saving a register does not count. If a function that is reached by its address takes one that the
// convention calls dead, as threaded code and global register variables do, then any indirect jump,
// call or return may be passing it.
#include "rewrite/passes.h"

// The sets are kept in Insn.live, which is not in use yet.
static bool sweep(Function *function, Registers followed) {
  bool changed = false;
  for (Insn *insn = function->last; insn-- > function->first;) {
    const Insn *next = next_to_run(insn);
    Registers needed = next ? next->live : 0;
    if (insn->target) needed |= insn->target->live;
    if (jumps_to_cases(insn)) needed |= function->live_at_cases;
    needed &= ~insn->writes;
    if (!(insn->flags & INSN_STORES) && !insn_traps(insn)) needed |= insn->reads & followed;
    if (insn->flags & INSN_ENTERED) function->live_at_cases |= needed;
    changed |= needed != insn->live;
    insn->live = needed;
  }
  return changed;
}

void find_arguments(Program *program) {
  const Rewriter *rewriter = program->rewriter;
  Registers unusual =
      ~(rewriter->arguments | rewriter->kept | rewriter->flags | register_bit(rewriter->links[0]));
  for (size_t i = 1; i < rewriter->link_count; i++) unusual |= register_bit(rewriter->links[i]);
  for (bool changed = true; changed;) {
    changed = false;
    FOR_EACH (Code *code, program->codes)
      FOR_EACH_REF (Function *function, code->functions)
        while (sweep(function, unusual | rewriter->preserved)) changed = true;
  }
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions) {
      function->arguments = function->first->live;
      if (function->address_taken) program->private_arguments |= function->arguments & unusual;
    }
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Insn *insn, code->insns) insn->live = insn->function->live_at_cases = 0;
}

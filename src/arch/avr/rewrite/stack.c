// How much deeper the stack can get because code is shared.
//
// A called body holds its return address while it runs. One that ends in a call hands that on to
// the callee, as the call that it replaced would have. So bodies add nothing below a function, and
// the bound is how deeply they call each other.
#include "arch/avr/rewrite/rewriter.h"

static uint32_t nesting(const Function *function) {
  uint32_t deepest = 0;
  FOR_EACH_INSN (insn, function) {
    const Function *body = insn->target ? insn->target->function : function;
    const SharedCode *shared = body->code->shared;
    if (body == function || !shared || shared->is_private) continue;
    uint32_t depth = nesting(body) + (insn->flow == FLOW_CALL);
    deepest = MAX(deepest, depth);
  }
  return deepest;
}

uint32_t avr_added_stack(const Link *link) {
  uint32_t deepest = 0;
  FOR_EACH (const Code *code, link->program->codes)
    FOR_EACH_REF (const Function *function, code->functions) {
      uint32_t depth = nesting(function);
      deepest = MAX(deepest, depth);
    }
  return deepest * (uint32_t)avr_return_address_size(link);
}

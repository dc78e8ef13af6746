// Finds the registers that each function computes with before it writes them.
//
// Saving a register does not count. If a function that is reached by its address takes one that the
// convention calls dead, as threaded code and global register variables do, then any indirect jump,
// call or return may be passing it.
#include "rewrite/passes.h"

// What a function took from an instruction of another.
typedef struct Input {
  const Insn *insn;
  Registers seen;
} Input;

typedef struct Solved {
  Function *function;
  size_t inputs_end;
} Solved;

typedef struct Solver {
  Arena arena;
  Registers followed;
  VEC(Input) inputs;
  VEC(Solved) functions;
} Solver;

// The sets are kept in Insn.live, which is not in use yet. True if it has to be done again.
static bool sweep(Function *function, Registers followed) {
  bool changed = false;
  const Insn *looped = function->last; // from here on, a change may reach what was passed already
  for (Insn *insn = function->last; insn-- > function->first;) {
    const Insn *next = next_to_run(insn);
    Registers needed = next ? next->live : 0;
    if (insn->target) needed |= insn->target->live;
    if (insn->target && insn->target->function == function && insn->target <= insn)
      looped = MIN(looped, insn->target);
    if (jumps_to_cases(insn)) needed |= function->live_at_cases;
    needed &= ~insn->writes;
    if (!(insn->flags & INSN_STORES) && !insn_traps(insn)) needed |= insn->reads & followed;
    if (insn->flags & INSN_ENTERED) function->live_at_cases |= needed;
    changed |= needed != insn->live && (insn >= looped || insn->flags & INSN_ENTERED);
    insn->live = needed;
  }
  return changed;
}

static void add_input(Solver *solver, const Function *function, const Insn *from) {
  if (from && from->function != function)
    VEC_PUSH(&solver->arena, solver->inputs, (Input){from, from->live});
}

static void solve_first(Solver *solver, Function *function) {
  FOR_EACH_INSN (insn, function) {
    add_input(solver, function, insn->target);
    if (insn + 1 == function->last || insn[1].flow == FLOW_PADDING)
      add_input(solver, function, next_to_run(insn));
  }
  VEC_PUSH(&solver->arena, solver->functions, (Solved){function, solver->inputs.count});
  while (sweep(function, solver->followed)) continue;
}

static bool solve_again(Solver *solver, size_t index) {
  const Solved *solved = &solver->functions.items[index];
  bool is_stale = false;
  for (size_t i = index ? solved[-1].inputs_end : 0; i < solved->inputs_end; i++) {
    Input *input = &solver->inputs.items[i];
    is_stale |= input->seen != input->insn->live;
    input->seen = input->insn->live;
  }
  while (is_stale && sweep(solved->function, solver->followed)) continue;
  return is_stale;
}

void find_arguments(Program *program) {
  const Rewriter *rewriter = program->rewriter;
  Registers unusual =
      ~(rewriter->arguments | rewriter->kept | rewriter->flags | register_bit(rewriter->links[0]));
  for (size_t i = 1; i < rewriter->link_count; i++) unusual |= register_bit(rewriter->links[i]);
  Solver solver = {.followed = unusual | rewriter->preserved};
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions) solve_first(&solver, function);
  // In both directions, so that a chain of calls takes one round whichever way it runs.
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = solver.functions.count; i--;) changed |= solve_again(&solver, i);
    for (size_t i = 0; i < solver.functions.count; i++) changed |= solve_again(&solver, i);
  }
  arena_release(&solver.arena);
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions) {
      function->arguments = function->first->live;
      if (function->address_taken) program->private_arguments |= function->arguments & unusual;
    }
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Insn *insn, code->insns) insn->live = insn->function->live_at_cases = 0;
}

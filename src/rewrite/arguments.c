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

// The sets are kept in Insn.live, which is not in use yet.
typedef struct Solver {
  const Program *program;
  Arena arena;
  Registers followed;
  bool counts_every_read;
  VEC(Input) inputs;
  VEC(Solved) functions;
} Solver;

// What code that the passes cannot follow may read, if the instruction leads there.
static Registers read_beyond(const Program *program, const Insn *insn) {
  const Rewriter *rewriter = program->rewriter;
  bool is_direct = insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP;
  if (runs_off(insn) || (is_direct && !insn->target && insn->ref.symbol->section))
    return ALL_REGISTERS;
  if (insn->flow != FLOW_CALL_INDIRECT && insn->flow != FLOW_JUMP_INDIRECT &&
      (!is_direct || insn->target))
    return 0;
  return rewriter->arguments | rewriter->kept | program->private_arguments |
         register_bit(rewriter->links[0]);
}

static Registers needed_before(const Solver *solver, const Insn *insn) {
  const Function *function = insn->function;
  bool is_simple = insn->flow == FLOW_NEXT && insn + 1 < function->last && is_instruction(insn + 1);
  const Insn *next = is_simple ? insn + 1 : next_to_run(insn);
  Registers after = next ? next->live : 0, needed = after;
  if (insn->target) needed |= insn->target->live;
  if (solver->counts_every_read) {
    if (!is_simple) needed |= read_beyond(solver->program, insn);
    if (insn->flow != FLOW_NEXT && !is_local_jump(insn)) needed |= function->live_at_cases;
    return (needed & ~insn->writes) | insn->reads | (insn->flags & INSN_CONDITIONAL ? after : 0);
  }
  if (jumps_to_cases(insn)) needed |= function->live_at_cases;
  bool computes = !(insn->flags & INSN_STORES) && !insn_traps(insn);
  return (needed & ~insn->writes) | (computes ? insn->reads & solver->followed : 0);
}

// True if it has to be done again.
static bool sweep(const Solver *solver, Function *function) {
  bool changed = false;
  const Insn *looped = function->last; // from here on, a change may reach what was passed already
  for (Insn *insn = function->last; insn-- > function->first;) {
    if (insn->target && insn->target->function == function && insn->target <= insn)
      looped = MIN(looped, insn->target);
    Registers needed = needed_before(solver, insn);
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
  while (sweep(solver, function)) continue;
}

static bool solve_again(Solver *solver, size_t index) {
  const Solved *solved = &solver->functions.items[index];
  bool is_stale = false;
  for (size_t i = index ? solved[-1].inputs_end : 0; i < solved->inputs_end; i++) {
    Input *input = &solver->inputs.items[i];
    is_stale |= input->seen != input->insn->live;
    input->seen = input->insn->live;
  }
  while (is_stale && sweep(solver, solved->function)) continue;
  return is_stale;
}

static void solve(Solver *solver) {
  solver->inputs.count = solver->functions.count = 0;
  FOR_EACH (Code *code, solver->program->codes)
    FOR_EACH_REF (Function *function, code->functions) solve_first(solver, function);
  // In both directions, so that a chain of calls takes one round whichever way it runs.
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = solver->functions.count; i--;) changed |= solve_again(solver, i);
    for (size_t i = 0; i < solver->functions.count; i++) changed |= solve_again(solver, i);
  }
}

static void find_unread(Solver *solver) {
  solver->counts_every_read = true;
  solve(solver);
  FOR_EACH (Solved solved, solver->functions)
    solved.function->unread = ~solved.function->first->live;
  FOR_EACH (const Code *code, solver->program->codes)
    FOR_EACH_REF (const Insn *insn, code->insns)
      if (insn->flow == FLOW_CALL && insn->target)
        insn->target->function->unread &= ~insn->target->live;
}

void find_arguments(Program *program) {
  const Rewriter *rewriter = program->rewriter;
  Registers unusual =
      ~(rewriter->arguments | rewriter->kept | rewriter->flags | register_bit(rewriter->links[0]));
  for (size_t i = 1; i < rewriter->link_count; i++) unusual |= register_bit(rewriter->links[i]);
  Solver solver = {program, .followed = unusual | rewriter->preserved};
  solve(&solver);
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions) {
      function->arguments = function->first->live;
      if (function->address_taken)
        program->private_arguments |= function->arguments & unusual & ~rewriter->unpassed;
    }
  find_unread(&solver);
  arena_release(&solver.arena);
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Insn *insn, code->insns) insn->live = insn->function->live_at_cases = 0;
}

#include "rewrite/solver.h"

enum { FUNCTIONS_FOR_A_THREAD = 8 };

typedef struct Exit {
  Insn *unmarked; // where it arrives, unless that is known as a boundary
  uint32_t callee;
} Exit;

typedef VEC(Exit) Exits;

static void add_exit(Arena *arena, Exits *exits, const Function *function, Insn *to) {
  if (to && !function_holds(function, to))
    VEC_PUSH(arena, *exits, (Exit){to->flags & INSN_BOUNDARY ? NULL : to, to->function->index});
}

static void find_exits(void *all, Function *function, Worker *worker) {
  Exits exits = {0};
  FOR_EACH_INSN (insn, function) {
    add_exit(worker->arena, &exits, function, insn->target);
    if (insn + 1 == function->last || insn[1].flow == FLOW_PADDING)
      add_exit(worker->arena, &exits, function, next_to_run(insn));
  }
  ((Exits *)all)[function->index] = exits;
}

void solver_open(Solver *solver, const Program *program, void *context) {
  *solver = (Solver){program, .context = context};
  Arena *arena = &solver->arena;
  size_t count = program->functions.count;
  solver->is_pending = NEW_ARRAY(arena, atomic_bool, count);
  solver->pending = NEW_ARRAY(arena, Function *, count);
  solver->running = NEW_ARRAY(arena, Function *, count);
  solver->callers = NEW_ARRAY(arena, FunctionList, count);
  Exits *exits = NEW_ARRAY(arena, Exits, count);
  each_function(program, arena, find_exits, exits);
  for (size_t i = 0; i < count; i++)
    FOR_EACH (Exit exit, exits[i]) {
      if (exit.unmarked) exit.unmarked->flags |= INSN_BOUNDARY;
      VEC_PUSH(arena, solver->callers[exit.callee], program->functions.items[i]);
    }
}

void solver_schedule(Solver *solver, Function *function) {
  if (!atomic_exchange(&solver->is_pending[function->index], true))
    solver->pending[solver->pending_count++] = function;
}

void solver_schedule_all(Solver *solver) {
  FOR_EACH (Function *function, solver->program->functions) {
    atomic_init(&solver->is_pending[function->index], true);
    solver->pending[function->index] = function;
  }
  solver->pending_count = solver->program->functions.count;
}

static void run_step(void *context, size_t index) {
  Solver *solver = context;
  Function *function = solver->running[index];
  (void)atomic_exchange(&solver->is_pending[function->index], false); // to see what was written
  if (!solver->step(solver, function)) return;
  FOR_EACH (Function *caller, solver->callers[function->index]) solver_schedule(solver, caller);
}

// In rounds, so that no function is on two threads at once.
void solver_run(Solver *solver, Step *step) {
  solver->step = step;
  for (size_t count; (count = atomic_exchange(&solver->pending_count, 0));) {
    Function **spare = solver->running;
    solver->running = solver->pending;
    solver->pending = spare;
    run_parallel(MIN(solver->program->threads, count / FUNCTIONS_FOR_A_THREAD), count, run_step,
                 solver);
  }
}

void solver_close(Solver *solver) { arena_release(&solver->arena); }

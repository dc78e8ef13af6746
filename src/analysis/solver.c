// Solves a data-flow problem over the whole call graph with a worklist, on several threads.
//
// The unit of work is a step, which brings one function up to date. If that changes a set which
// other functions read, its callers are scheduled. A step may schedule any other function too, as
// liveness does for a callee whose return now has more live registers.
//
// Functions are ranked by a depth-first search so that callees come before their callers. With
// `main calls f calls g`, the order is g, f, main, and each is solved once. Only recursion, and
// news for callees, needs more.
//
// Work goes in rounds. Each takes all that is pending, in order of rank, so no function is on two
// threads at once. Threads read each other's sets without locks, and may see an old value. That is
// safe for two reasons. Sets only grow, so an old value is too small but never wrong. And a
// function stops being pending before its step reads anything, so a change that it missed schedules
// it again. The result is the least fixed point, in whatever order the steps ran.
#include "analysis/solver.h"

#include <assert.h>

enum { FEWEST_STEPS = 4, MOST_STEPS = FETCH_BATCH, MANY_FUNCTIONS = 4096 };
enum { USUAL_ROUNDS = 16, LARGE_FUNCTION = 256 };

typedef struct CallEdge {
  uint32_t caller, callee;
} CallEdge;

typedef VEC(CallEdge) CallEdges;

static void add_edge(Arena *arena, CallEdges *edges, const Function *caller, Insn *to,
                     const Function *callee) {
  if (callee == caller) return;
  if (!to->place.is_boundary) to->place.is_boundary = true;
  VEC_PUSH(arena, *edges, (CallEdge){caller->index, callee->index});
}

static CallEdges find_edges(const Program *program, Arena *arena) {
  CallEdges edges = {0};
  FOR_EACH_CALLER (const Function *function, program->functions, fetch_callees) {
    FOR_EACH (Exit exit, function->exits)
      if (exit.callee) add_edge(arena, &edges, function, exit.target, exit.callee);
    if (function == &VEC_LAST(function->code->functions)) continue;
    for (Insn *end = function->last; end > function->first; end--) {
      Insn *next = next_to_run(end - 1);
      if (next) add_edge(arena, &edges, function, next, next->function);
      if (end[-1].flow != FLOW_PADDING) break;
    }
  }
  return edges;
}

static void find_callers(Solver *solver) {
  Arena scratch = {0};
  CallEdges edges = find_edges(solver->program, &scratch);
  FOR_EACH (CallEdge edge, edges) solver->callers[edge.callee].count++;
  uint32_t *room = NEW_UNSET(&solver->arena, uint32_t, edges.count);
  for (size_t i = 0; i < solver->program->functions.count; i++) {
    size_t count = solver->callers[i].count;
    solver->callers[i] = (Callers){room, 0};
    room += count;
  }
  FOR_EACH (CallEdge edge, edges) {
    Callers *callers = &solver->callers[edge.callee];
    if (!callers->count || VEC_LAST(*callers) != edge.caller)
      callers->items[callers->count++] = edge.caller;
  }
  arena_release(&scratch);
}

typedef struct Visit {
  uint32_t function, next_caller;
} Visit;

// Callees come before their callers, as far as recursion allows, so that most are solved once.
static void rank_functions(Solver *solver) {
  const FunctionList *functions = &solver->program->functions;
  bool *is_seen = NEW_ARRAY(&solver->arena, bool, functions->count);
  Visit *path = NEW_UNSET(&solver->arena, Visit, functions->count);
  size_t depth = 0, rank = functions->count;
  for (size_t root = functions->count; root--;) {
    if (is_seen[root]) continue;
    is_seen[root] = true;
    for (path[depth++] = (Visit){(uint32_t)root, 0}; depth;) {
      Visit *visit = &path[depth - 1];
      const Callers *callers = &solver->callers[visit->function];
      if (visit->next_caller == callers->count) {
        solver->ranks[visit->function] = (uint32_t)--rank;
        depth--;
        continue;
      }
      uint32_t caller = callers->items[visit->next_caller++];
      if (!is_seen[caller]) path[depth++] = (Visit){caller, 0};
      is_seen[caller] = true;
    }
  }
}

void solver_open(Solver *solver, const Program *program, void *context) {
  *solver = (Solver){program, .context = context};
  Arena *arena = &solver->arena;
  size_t count = program->functions.count;
  solver->is_pending = NEW_ARRAY(arena, atomic_bool, count);
  solver->pending = NEW_UNSET(arena, Ranked, count);
  solver->running = NEW_UNSET(arena, Ranked, count);
  solver->ranks = NEW_UNSET(arena, uint32_t, count);
  solver->callers = NEW_ARRAY(arena, Callers, count);
  find_callers(solver);
  rank_functions(solver);
}

bool solver_schedule(Solver *solver, uint32_t function) {
  if (atomic_exchange(&solver->is_pending[function], true)) return false;
  size_t at = solver->pending_count++;
  assert(at < solver->program->functions.count);
  solver->pending[at] = (Ranked){solver->ranks[function], function};
  return true;
}

void solver_schedule_all(Solver *solver) {
  for (size_t index = 0; index < solver->program->functions.count; index++) {
    atomic_init(&solver->is_pending[index], true);
    solver->pending[solver->ranks[index]] = (Ranked){solver->ranks[index], index};
  }
  solver->pending_count = solver->program->functions.count;
}

static void run_step(Solver *solver, size_t index) {
  (void)atomic_exchange(&solver->is_pending[index], false); // an exchange, to see earlier writes
  if (!solver->step(solver, solver->program->functions.items[index])) return;
  FOR_EACH (uint32_t caller, solver->callers[index]) solver_schedule(solver, caller);
}

// In the order of their ranks, functions lie all over memory.
static void fetch_steps(const Solver *solver, const Ranked *steps, size_t count) {
  Function *functions[MOST_STEPS];
  for (size_t i = 0; i < count; i++) {
    fetch(functions[i] = solver->program->functions.items[steps[i].index]);
    fetch(&solver->callers[steps[i].index]);
  }
  for (size_t i = 0; i < count; i++) {
    const Function *function = functions[i];
    fetch(&function->live_at_cases);
    fetch(function->code);
    fetch(solver->callers[steps[i].index].items);
    for (size_t at = 0; at < MIN(function->exits.count, FETCH_BATCH); at++)
      fetch(&function->exits.items[at].target);
    for (ptrdiff_t back = MIN(function->last - function->first, FETCH_BATCH); back; back--)
      fetch(function->last - back);
  }
  for (size_t i = 0; i < count; i++)
    for (size_t at = 0; at < MIN(functions[i]->exits.count, FETCH_BATCH); at++) {
      const Exit *exit = &functions[i]->exits.items[at];
      if (!exit->callee) continue;
      fetch(exit->target);
      fetch(exit->callee);
      fetch(&exit->callee->unread);
      fetch(exit->code);
    }
}

// All threads go through the list together, to keep its order.
static void run_steps(void *context, size_t thread) {
  (void)thread;
  Solver *solver = context;
  size_t all = solver->running_count, share = all < MANY_FUNCTIONS ? FEWEST_STEPS : MOST_STEPS;
  for (size_t first; (first = atomic_fetch_add(&solver->taken, share)) < all;) {
    size_t count = MIN(share, all - first);
    fetch_steps(solver, solver->running + first, count);
    for (size_t at = first; at < first + count; at++) run_step(solver, solver->running[at].index);
  }
}

// Along a chain of calls, news takes a round for each step. A large function that calls all of the
// chain would be solved in each of those, so it waits for the small ones.
static void hold_back_large(Solver *solver) {
  size_t kept = 0;
  for (size_t at = 0; at < solver->running_count; at++) {
    Ranked step = solver->running[at];
    const Function *function = solver->program->functions.items[step.index];
    if (function->last - function->first < LARGE_FUNCTION) solver->running[kept++] = step;
    else solver->pending[solver->pending_count++] = step;
  }
  if (kept) solver->running_count = kept;
  else solver->pending_count = 0;
}

void solver_run(Solver *solver, Step *step) {
  solver->step = step;
  for (size_t round = 0; (solver->running_count = atomic_exchange(&solver->pending_count, 0));
       round++) {
    Ranked *spare = solver->running;
    solver->running = solver->pending;
    solver->pending = spare;
    solver->taken = 0;
    if (round >= USUAL_ROUNDS) hold_back_large(solver);
    sort_ranked(solver->running, solver->running_count);
    size_t threads = MIN(solver->program->threads, solver->running_count / FEWEST_STEPS + 1);
    run_parallel(threads, threads, run_steps, solver);
  }
}

void solver_close(Solver *solver) { arena_release(&solver->arena); }

// Which registers hold a value that may still be read, over the whole program.
//
// The calling convention does not say: GCC keeps values in scratch registers across calls to
// functions that it knows, and library helpers have conventions of their own. So a call is an edge
// into its callee, and a return is an edge to every place that may have called. Only a call whose
// target is unknown is assumed to follow the convention, since its compiler had to assume the same,
// and arguments.c looks for exceptions to that.
//
// Sets only ever grow, so a later run starts from the earlier answer and has little to do.
#include "rewrite/passes.h"

typedef struct Dependent {
  Function *function;
  struct Dependent *next;
} Dependent;

typedef struct Node {
  Dependent *dependents; // the functions that go into this one
  Registers body_reads;  // of a called body that holds no call
  bool is_pending, is_connected;
} Node;

typedef struct Solver {
  const Program *program;
  Arena arena;
  Node *nodes;
  VEC(Function *) functions;
  VEC(Function *) pending;
  Registers after_indirect; // what is live after any indirect call
} Solver;

static void schedule(Solver *solver, Function *function) {
  if (solver->nodes[function->index].is_pending) return;
  solver->nodes[function->index].is_pending = true;
  VEC_PUSH(&solver->arena, solver->pending, function);
}

static void add_at_return(Solver *solver, Function *function, Registers live) {
  if (!(live & ~function->live_at_return)) return;
  function->live_at_return |= live;
  schedule(solver, function);
}

// Going on in another function makes that one return in this one's place.
static Registers live_in(Solver *solver, const Insn *from, const Insn *to) {
  if (to->function != from->function)
    add_at_return(solver, to->function, from->function->live_at_return);
  return to->live;
}

// Code that was not decoded may read anything. What is outside the image has a convention.
static Registers unknown_callee(Solver *solver, const Insn *insn, Registers after) {
  bool is_direct = insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP;
  if (is_direct && insn->ref.symbol->section) return ALL_REGISTERS;
  if (!is_direct || insn->ref.symbol->state == SYMBOL_SCRIPT) solver->after_indirect |= after;
  const Program *program = solver->program;
  return program->rewriter->arguments | program->rewriter->kept | program->private_arguments |
         after;
}

static Registers live_through_call(Solver *solver, const Insn *call, Registers after) {
  if (!call->target) return unknown_callee(solver, call, after);
  Function *callee = call->target->function;
  add_at_return(solver, callee, after);
  // Going by the body's entry would mix in what its other callers keep.
  const SharedCode *shared = callee->code->shared;
  if (shared && !shared->ends_in_call && !shared->is_private)
    return after | solver->nodes[callee->index].body_reads;
  // What only passes through the callee is live for the callers that need it, not for all.
  return call->target->live & (after | solver->program->rewriter->kept |
                               solver->program->private_arguments | ~callee->unread);
}

static Registers live_before(Solver *solver, const Insn *insn) {
  const Function *function = insn->function;
  bool has_neighbour = insn + 1 < function->last && is_instruction(insn + 1);
  const Insn *next = !insn_continues(insn) ? NULL : has_neighbour ? insn + 1 : next_to_run(insn);
  Registers after = next             ? live_in(solver, insn, next)
                    : runs_off(insn) ? ALL_REGISTERS
                                     : 0,
            taken = after;
  Registers link = register_bit(solver->program->rewriter->links[0]);
  switch (insn->flow) {
  case FLOW_CALL:
  case FLOW_CALL_INDIRECT:
    taken = live_through_call(solver, insn, after) & ~register_bit(insn->link);
    break;
  case FLOW_JUMP:
    taken = insn->target ? live_in(solver, insn, insn->target)
                         : unknown_callee(solver, insn, function->live_at_return) | link;
    if (solver->program->rewriter->has_switch_helpers && !is_local_jump(insn))
      taken |= function->live_at_cases;
    break;
  case FLOW_JUMP_INDIRECT:
    taken = unknown_callee(solver, insn, function->live_at_return) | link | function->live_at_cases;
    break;
  case FLOW_SWITCH: taken = function->live_at_cases; break;
  case FLOW_RETURN: taken = function->live_at_return; break;
  default: break;
  }
  return (taken & ~insn->writes) | insn->reads | (insn->flags & INSN_CONDITIONAL ? after : 0);
}

static void solve_function(Solver *solver, Function *function) {
  bool visible_change = false;
  for (bool changed = true; changed;) {
    changed = false;
    const Insn *looped = function->last; // from here on, a change may reach what was passed already
    Registers live = 0;
    bool precedes_instruction = false;
    for (Insn *insn = function->last, *first = function->first; insn > first;) {
      insn--;
      bool is_simple = precedes_instruction && insn->flow == FLOW_NEXT;
      if (!is_simple && insn->target && insn->target >= first && insn->target <= insn)
        looped = MIN(looped, insn->target);
      if (!is_simple) live = live_before(solver, insn);
      else live = (insn->flags & INSN_CONDITIONAL ? live : live & ~insn->writes) | insn->reads;
      precedes_instruction = is_instruction(insn);
      Registers added = live & ~insn->live;
      live |= insn->live;
      if (insn->flags & INSN_ENTERED && live & ~function->live_at_cases) {
        function->live_at_cases |= live;
        changed = true;
      }
      if (!added) continue;
      insn->live |= added;
      changed |= insn >= looped;
      visible_change |=
          insn == function->first || insn[-1].flow == FLOW_PADDING || insn->flags & INSN_BOUNDARY;
    }
  }
  for (Dependent *at = solver->nodes[function->index].dependents; visible_change && at;
       at = at->next)
    schedule(solver, at->function);
}

static void add_dependent(Solver *solver, Function *function, Insn *to) {
  if (!to || to->function == function) return;
  to->flags |= INSN_BOUNDARY;
  Node *node = &solver->nodes[to->function->index];
  if (node->dependents && node->dependents->function == function) return;
  Dependent *dependent = NEW(&solver->arena, Dependent);
  *dependent = (Dependent){function, node->dependents};
  node->dependents = dependent;
}

// Through the bodies that this one uses in turn.
static Registers body_reads(const Function *body) {
  Registers reads = 0;
  FOR_EACH_INSN (insn, body) {
    if (insn->flow != FLOW_RETURN) reads |= insn->reads;
    if (insn->target && insn->target->function != body) reads |= body_reads(insn->target->function);
  }
  return reads;
}

static void prepare(Solver *solver, Function *function) {
  const SharedCode *shared = function->code->shared;
  if (shared && shared->is_called && !shared->ends_in_call && !shared->is_private)
    solver->nodes[function->index].body_reads = body_reads(function);
  function->live_at_return |= function->has_unseen_callers ? ALL_REGISTERS
                                                           : solver->program->rewriter->kept |
                                                                 solver->program->private_arguments;
  schedule(solver, function);
}

// Just before a function is first solved, so that its instructions are fetched only once.
static void connect(Solver *solver, Function *function) {
  solver->nodes[function->index].is_connected = true;
  FOR_EACH_INSN (insn, function) {
    if (insn->target) add_dependent(solver, function, insn->target);
    if (insn + 1 == function->last || insn[1].flow == FLOW_PADDING)
      add_dependent(solver, function, next_to_run(insn));
  }
}

void compute_liveness(Program *program) {
  Solver solver = {.program = program};
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions) {
      function->index = (uint32_t)solver.functions.count;
      VEC_PUSH(&solver.arena, solver.functions, function);
    }
  solver.nodes = NEW_ARRAY(&solver.arena, Node, solver.functions.count);
  FOR_EACH (Function *function, solver.functions) prepare(&solver, function);
  while (solver.pending.count) {
    FOR_EACH (Function *function, solver.pending) {
      solver.nodes[function->index].is_pending = false;
      if (!solver.nodes[function->index].is_connected) connect(&solver, function);
      solve_function(&solver, function);
    }
    solver.pending.count = 0;
    FOR_EACH (Function *function, solver.functions)
      if (function->address_taken) add_at_return(&solver, function, solver.after_indirect);
  }
  arena_release(&solver.arena);
}

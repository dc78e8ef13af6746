// Finds the registers that each function computes with before it writes them.
//
// Saving a register does not count. If a function that is reached by its address takes one that the
// convention calls dead, as threaded code and global register variables do, then any indirect jump,
// call or return may be passing it.
#include "rewrite/solver.h"

// The sets are kept in Insn.live, which is not in use yet.
typedef struct Question {
  Registers followed;
  bool counts_every_read;
} Question;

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

static Registers own_needs(const Question *question, const Insn *insn, Registers after) {
  if (question->counts_every_read)
    return insn->reads | (insn->flags & INSN_CONDITIONAL ? after : 0);
  return insn->flags & INSN_STORES || insn_traps(insn) ? 0 : insn->reads & question->followed;
}

static Registers needed_before(const Solver *solver, const Insn *insn) {
  const Question *question = solver->context;
  const Function *function = insn->function;
  const Insn *next = next_to_run(insn);
  Registers after = next ? shared_set(&next->live) : 0, needed = after;
  if (insn->target) needed |= shared_set(&insn->target->live);
  if (question->counts_every_read) needed |= read_beyond(solver->program, insn);
  if (question->counts_every_read ? insn->flow != FLOW_NEXT && !is_local_jump(insn)
                                  : jumps_to_cases(insn))
    needed |= function->live_at_cases;
  return (needed & ~insn->writes) | own_needs(question, insn, after);
}

static bool solve_function(Solver *solver, Function *function) {
  const Question question = *(const Question *)solver->context;
  bool is_visible = false;
  for (bool is_stale = true; is_stale;) {
    Loops loops;
    loops.count = 0;
    Registers needed = 0, at_cases = function->live_at_cases;
    bool precedes_instruction = false, changed = false;
    for (Insn *insn = function->last, *first = function->first; insn-- > first;) {
      fetch_insn(insn, -INSNS_AHEAD);
      if (precedes_instruction && insn->flow == FLOW_NEXT) {
        needed = (needed & ~insn->writes) | own_needs(&question, insn, needed);
      } else if (precedes_instruction && is_local_jump(insn)) {
        note_loop(&loops, insn);
        Registers after = insn->flags & INSN_CONDITIONAL ? needed : 0;
        needed = ((after | insn->target->live) & ~insn->writes) | own_needs(&question, insn, after);
      } else {
        note_loop(&loops, insn);
        needed = needed_before(solver, insn);
        precedes_instruction = is_instruction(insn);
      }
      if (insn->flags & INSN_ENTERED) function->live_at_cases |= needed;
      if (needed == insn->live) continue;
      set_live(insn, needed);
      changed = true;
      is_visible |= insn->flags & INSN_BOUNDARY;
    }
    is_stale = at_cases != function->live_at_cases || (changed && loops_are_stale(&loops));
  }
  return is_visible;
}

static void solve(Solver *solver) {
  solver_schedule_all(solver);
  solver_run(solver, solve_function);
}

static void forget_sets(void *context, Function *function, Worker *worker) {
  (void)context, (void)worker;
  FOR_EACH_INSN (insn, function) insn->live = 0;
  function->live_at_cases = 0;
}

void find_arguments(Program *program) {
  const Rewriter *rewriter = program->rewriter;
  Registers unusual =
      ~(rewriter->arguments | rewriter->kept | rewriter->flags | register_bit(rewriter->links[0]));
  for (size_t i = 1; i < rewriter->link_count; i++) unusual |= register_bit(rewriter->links[i]);
  Question question = {.followed = unusual | rewriter->preserved};
  Solver solver;
  solver_open(&solver, program, &question);
  solve(&solver);
  FOR_EACH (Function *function, program->functions) {
    function->arguments = function->first->live;
    if (function->address_taken)
      program->private_arguments |= function->arguments & unusual & ~rewriter->unpassed;
  }
  question.counts_every_read = true;
  solve(&solver);
  solver_close(&solver);
  FOR_EACH (Function *function, program->functions) function->unread = ~function->first->live;
  FOR_EACH_CALLER (const Function *function, program->functions, fetch_callees)
    FOR_EACH (Exit exit, function->exits)
      if (exit.callee && exit.is_call) exit.callee->unread &= ~exit.target->live;
  each_function(program, NULL, forget_sets, NULL);
}

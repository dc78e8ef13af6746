// Runs the passes that give instructions other registers and another order.
//
// Each instruction takes the place of one of its function's originals, and a needless move keeps
// one until the end. A function's result is used only if it passes a check against the original.
#include "rewrite/webs.h"

static bool is_self_contained(const Function *function) {
  if (function->frozen || function->first == function->last) return false;
  FOR_EACH_INSN (insn, function) {
    const Insn *next = next_to_run(insn);
    if (runs_off(insn) || (next && next->function != function)) return false;
  }
  return true;
}

static void mark_instructions(const Program *program, Function *function) {
  const Rewriter *rewriter = program->rewriter;
  Registers plain =
      (rewriter->renamable | register_bit(rewriter->links[0])) & ~function->frame_pointer;
  FOR_EACH_INSN (insn, function) {
    Operands operands;
    insn->origin = (uint32_t)(insn - function->first);
    if ((insn->flow != FLOW_NEXT && !is_local_jump(insn)) ||
        !rewriter->get_operands(program, insn, &operands))
      continue;
    insn->flags |= INSN_RENAMABLE;
    // Flags that nothing reads are no reason to stay in place.
    if (insn->flow == FLOW_NEXT && !(insn->writes & rewriter->flags & insn[1].live))
      insn->writes &= ~rewriter->flags;
    if (insn->flow == FLOW_NEXT && !(insn->writes & ~plain)) insn->flags |= INSN_MOVABLE;
  }
  mark_saves(program, function);
}

size_t threads_for_functions(const Program *program, const FunctionList *functions) {
  enum { INSNS_FOR_A_THREAD = 1000 };
  size_t count = 0;
  FOR_EACH (const Function *function, *functions)
    count += (size_t)(function->last - function->first);
  return threads_for(program->link->options.threads, count / INSNS_FOR_A_THREAD);
}

typedef struct Checks {
  const Program *program;
  const FunctionList *functions;
  const Insn **originals;
  bool *has_failed;
} Checks;

static bool is_reworked(const Function *function) {
  FOR_EACH_INSN (insn, function)
    if (insn->flags & INSN_REWORKED) return true;
  return false;
}

// The functions of a section add to one Rework, so the first one's task takes them all.
static void check_section(void *context, size_t first, Worker *worker) {
  const Checks *checks = context;
  Function **functions = checks->functions->items;
  const Code *code = functions[first]->code;
  if (first && functions[first - 1]->code == code) return;
  for (size_t i = first; i < checks->functions->count && functions[i]->code == code; i++)
    checks->has_failed[i] =
        is_reworked(functions[i]) &&
        !check_rework(checks->program, worker->arena, functions[i], checks->originals[i]);
}

static void settle(Link *link, Function *function, const Insn *originals, bool has_failed) {
  if (has_failed) {
    if (link->options.verify)
      diag_error(link->diag, "--verify: renaming or reordering would change a value\n  at %s",
                 link_describe_place(link, function->code->section, function->start));
    memcpy(function->first, originals, (size_t)(function->last - function->first) * sizeof(Insn));
  }
  FOR_EACH_INSN (insn, function)
    if (insn->flags & INSN_DELETED) insn_delete(insn);
}

static int compare_renamings(const void *left, const void *right) {
  const Renaming *a = left, *b = right;
  return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->start, b->start);
}

void rework_functions(Program *program) {
  bool renames = pass_is_on(&program->link->options, PASS_RENAME_REGISTERS),
       reorders = pass_is_on(&program->link->options, PASS_REORDER_INSTRUCTIONS);
  if (!program->rewriter->get_operands || (!renames && !reorders)) return;
  Arena arena = {0};
  FunctionList functions = {0};
  VEC(const Insn *) originals = {0};
  find_conventions(program);
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions) {
      if (!is_self_contained(function)) continue;
      mark_instructions(program, function);
      VEC_PUSH(&arena, functions, function);
      VEC_PUSH(&arena, originals,
               arena_copy(&arena, function->first,
                          (size_t)(function->last - function->first) * sizeof(Insn)));
    }
  if (reorders) reorder_instructions(&functions);
  if (renames) rename_registers(program, &functions);
  if (renames && reorders) reorder_instructions(&functions);
  if (renames && pass_is_on(&program->link->options, PASS_OUTLINE))
    match_registers(program, &functions);
  Checks checks = {program, &functions, originals.items, NEW_ARRAY(&arena, bool, functions.count)};
  run_workers(program->link->arena, threads_for_functions(program, &functions), functions.count,
              check_section, &checks);
  for (size_t i = 0; i < originals.count; i++)
    settle(program->link, functions.items[i], originals.items[i], checks.has_failed[i]);
  arena_release(&arena);
  FOR_EACH (Code *code, program->codes) {
    FOR_EACH_REF (Insn *insn, code->insns) insn->live = insn->function->live_at_cases = 0;
    if (code->section->rework)
      VEC_SORT(rework_of(program->link, code)->renamings, compare_renamings);
  }
  resolve_targets(program);
  compute_liveness(program);
}

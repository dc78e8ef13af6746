// Tidies up after a pass: drops deleted instructions, and finds where jumps and calls now lead.
//
// A reference names a symbol and an offset, which no pass invalidates. Insn.target is a pointer,
// which goes stale when a list is compacted. So a pass marks the code that it changes as untidy,
// and this file works the pointers out again from the references.
//
// Jumps within untidy code are resolved as its exits are listed. Of all other exits, only those
// that lead into untidy code are followed again. A late round of sharing changes little, and so
// costs little here.
#include "analysis/analysis.h"

// A jump to an instruction that was deleted goes to the next one.
static Insn *target_in(const Code *code, uint64_t offset) {
  Insn *target = code_insn_at(code, offset);
  if (target) return target->offset == offset && target->flow != FLOW_DATA ? target : NULL;
  for (; code->changed && !target && offset < code->section->size; offset++)
    target = code_insn_at(code, offset);
  return target;
}

static Code *code_named(const Program *program, const Insn *insn) {
  return insn->ref.symbol ? code_of(program, insn->ref.symbol->section) : NULL;
}

typedef VEC(Exit) ExitList;

// The exits are gathered in `exits` first, so that the function's own list has no room to spare.
static void list_exits(const Program *program, Arena *arena, ExitList *exits, Function *function) {
  uint32_t gap = 0;
  exits->count = 0;
  FOR_EACH_INSN (insn, function) {
    bool stays = insn->flow == FLOW_JUMP && code_named(program, insn) == function->code;
    Insn *target = stays ? target_in(function->code, reloc_offset(&insn->ref)) : NULL;
    if (insn->flow == FLOW_CALL || (insn->flow == FLOW_JUMP && !function_holds(function, target))) {
      VEC_PUSH(arena, *exits,
               (Exit){insn, .gap = gap, .reach = insn->reach, .cost = insn->cost,
                      .near_cost = insn->near_cost, .likely_cost = insn->likely_cost,
                      .is_call = insn->flow == FLOW_CALL});
      gap = 0;
      continue;
    }
    // Most stay as they are, and their cache lines clean.
    if (insn->target != target) insn->target = target;
    if (insn->likely_cost != insn->cost) insn->likely_cost = insn->cost;
    gap += insn_likely_size(insn);
  }
  function->last_gap = gap;
  VEC_RESERVE(arena, function->exits, exits->count);
  function->exits.count = (uint32_t)exits->count;
  if (exits->count) memcpy(function->exits.items, exits->items, exits->count * sizeof(Exit));
}

static void tidy(void *program, Code *code, Worker *worker) {
  if (!code->is_untidy) return;
  if (code->changed) code_compact(code);
  if (!worker->state) worker->state = NEW(worker->arena, ExitList);
  FOR_EACH_REF (Function *function, code->functions)
    list_exits(program, worker->arena, worker->state, function);
}

enum { EXITS_AT_ONCE = 48 };

// The target lies six pointers away, so each step is taken for all before the next.
static void follow(const Program *program, Exit *const *exits, size_t count) {
  const Symbol *symbols[EXITS_AT_ONCE];
  for (size_t i = 0; i < count; i++)
    if ((symbols[i] = exits[i]->insn->ref.symbol)) fetch(symbols[i]);
  for (size_t i = 0; i < count; i++)
    if (symbols[i]) fetch(symbols[i]->section);
  for (size_t i = 0; i < count; i++)
    if ((exits[i]->code = code_named(program, exits[i]->insn))) {
      fetch(exits[i]->code);
      fetch(&exits[i]->code->insns);
    }
  for (size_t i = 0; i < count; i++)
    if (exits[i]->code) fetch(code_insn_near(exits[i]->code, reloc_offset(&exits[i]->insn->ref)));
  for (size_t i = 0; i < count; i++) {
    Exit *exit = exits[i];
    Insn *target = exit->code ? target_in(exit->code, reloc_offset(&exit->insn->ref)) : NULL;
    if (exit->insn->target != target) exit->insn->target = target;
    if (!target) exit->code = NULL;
    exit->target = target;
    exit->callee = target ? target->function : NULL;
    exit->target_offset = target ? target->offset : 0;
  }
}

static void follow_exits(void *program, FunctionList functions, Worker *worker) {
  (void)worker;
  Exit *stale[EXITS_AT_ONCE];
  size_t count = 0;
  FOR_EACH_CALLER (Function *function, functions, fetch_called_codes)
    FOR_EACH_REF (Exit *exit, function->exits) {
      if (exit->code && !exit->code->is_untidy) continue;
      fetch(exit->insn);
      fetch(&exit->insn->ref.symbol);
      stale[count++] = exit;
      if (count < EXITS_AT_ONCE) continue;
      follow(program, stale, count);
      count = 0;
    }
  follow(program, stale, count);
}

void resolve_targets(Program *program) {
  each_code(program, &program->arena, tidy, program);
  program->functions.count = 0;
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions) {
      function->index = (uint32_t)program->functions.count;
      VEC_PUSH(program->link->arena, program->functions, function);
    }
  each_few_functions(program, NULL, follow_exits, program);
  FOR_EACH (Code *code, program->codes) {
    code->has_stale_liveness |= code->is_untidy;
    code->is_untidy = false;
  }
}

void resolve_all_targets(Program *program) {
  FOR_EACH (Code *code, program->codes) code->is_untidy = true;
  resolve_targets(program);
}

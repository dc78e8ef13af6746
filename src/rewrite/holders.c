// Checks a renaming without regard to how it was chosen, and records it for the debug tables.
//
// For each register of the original, it follows the set of registers that hold the same value in
// the renamed code, on every path. Each instruction has to read its values from such holders.
#include "rewrite/webs.h"

enum { TRACKED = 32 };

typedef struct Holders {
  uint32_t of[TRACKED];
  bool is_reached;
} Holders;

typedef struct Checker {
  const Program *program;
  const Function *function;
  const Insn *renamed; // by instruction
  Holders **joins;     // likewise, where paths meet
  Holders cases;
  bool changed, failed;
} Checker;

static void meet(Checker *checker, Holders *into, const Holders *from) {
  uint32_t lost = !into->is_reached;
  if (lost) *into = *from;
  for (unsigned reg = 0; reg < TRACKED; reg++) {
    lost |= into->of[reg] & ~from->of[reg];
    into->of[reg] &= from->of[reg];
  }
  checker->changed |= lost != 0;
}

static void overwrite(Holders *now, Registers written) {
  for (unsigned reg = 0; reg < TRACKED; reg++)
    now->of[reg] = written >> reg & 1 ? 1U << reg : now->of[reg] & ~(uint32_t)written;
}

static bool holds(const Holders *now, unsigned original, unsigned renamed) {
  return original == NO_REGISTER || renamed == NO_REGISTER ? original == renamed
                                                           : now->of[original] >> renamed & 1;
}

static void run_operands(Checker *checker, Holders *now, const Operands *old, const Operands *new) {
  const uint8_t *was = old->registers, *is = new->registers;
  checker->failed |= !(holds(now, was[1], is[1]) && holds(now, was[2], is[2])) &&
                     !(old->commutes && holds(now, was[1], is[2]) && holds(now, was[2], is[1]));
  if (was[0] == NO_REGISTER) return;
  uint32_t source = old->is_move ? 1U << is[1] : 0, result = 1U << is[0];
  for (unsigned reg = 0; reg < TRACKED; reg++)
    now->of[reg] = (now->of[reg] & ~result) | (now->of[reg] & source ? result : 0);
  now->of[was[0]] = old->is_move ? now->of[was[1]] : result;
}

static void run(Checker *checker, Holders *now, const Insn *insn, const Mention *mention) {
  const Program *program = checker->program;
  const Insn *renamed = &checker->renamed[insn - checker->function->first];
  Operands operands = mention->operands;
  if (mention->has_operands) {
    if (renamed->key != insn->key) program->rewriter->get_operands(program, renamed, &operands);
    run_operands(checker, now, &mention->operands, &operands);
    return;
  }
  FOR_EACH_REGISTER (reg, fixed_reads(program, insn) & program->rewriter->renamable)
    checker->failed |= !holds(now, (unsigned)reg, (unsigned)reg);
  overwrite(now, fixed_writes(program, insn));
}

static void record(const Checker *checker, Rework *rework, size_t open[], const Holders *now,
                   const Insn *insn) {
  for (unsigned reg = 0; reg < TRACKED; reg++) {
    if (now->of[reg] >> reg & 1) continue;
    Renaming renaming = {insn->offset, insn->offset + insn->size, (uint8_t)reg,
                         now->of[reg] ? (uint8_t)__builtin_ctz(now->of[reg]) : NO_REGISTER};
    Renaming *last = open[reg] ? &rework->renamings.items[open[reg] - 1] : NULL;
    if (last && last->end == renaming.start && holds(now, reg, last->to) == (last->to < TRACKED) &&
        (last->to == NO_REGISTER) == (renaming.to == NO_REGISTER)) {
      last->end = renaming.end;
      continue;
    }
    VEC_PUSH(checker->program->link->arena, rework->renamings, renaming);
    open[reg] = rework->renamings.count;
  }
}

static void sweep(Checker *checker, const Webs *webs, Rework *rework) {
  const Function *function = checker->function;
  Holders now = {0}, at_entry = {.is_reached = true};
  overwrite(&at_entry, ALL_REGISTERS);
  size_t open[TRACKED] = {0};
  FOR_EACH_INSN (insn, function) {
    Holders *join = checker->joins[insn - function->first];
    if (join) {
      bool changed = checker->changed;
      if (now.is_reached) meet(checker, join, &now);
      if (is_entry(insn)) meet(checker, join, &at_entry);
      if (insn->flags & INSN_ENTERED && checker->cases.is_reached)
        meet(checker, join, &checker->cases);
      checker->changed = changed;
      now = *join;
    }
    if (!now.is_reached) continue;
    if (rework) record(checker, rework, open, &now, insn);
    run(checker, &now, insn, &webs->mentions.items[insn - function->first]);
    bool changed = checker->changed;
    if (is_local_jump(insn)) meet(checker, checker->joins[insn->target - function->first], &now);
    if (is_local_jump(insn) && insn->target > insn) checker->changed = changed;
    if (jumps_to_cases(insn)) meet(checker, &checker->cases, &now);
    now.is_reached = insn_continues(insn);
  }
}

bool check_renaming(const Program *program, const Webs *webs, const Insn *renamed, Rework *rework) {
  Arena arena = {0};
  const Function *function = webs->function;
  Checker checker = {program, function, renamed,
                     NEW_ARRAY(&arena, Holders *, function->last - function->first),
                     .changed = true};
  FOR_EACH_INSN (insn, function) {
    Holders **own = &checker.joins[insn - function->first];
    if (!*own && (is_entry(insn) || insn->flags & INSN_ENTERED)) *own = NEW(&arena, Holders);
    Holders **target = is_local_jump(insn) ? &checker.joins[insn->target - function->first] : NULL;
    if (target && !*target) *target = NEW(&arena, Holders);
  }
  while (checker.changed && !checker.failed) {
    checker.changed = false;
    sweep(&checker, webs, NULL);
  }
  if (!checker.failed) sweep(&checker, webs, rework);
  arena_release(&arena);
  return !checker.failed;
}

// Renaming checks its own work in every link, and keeps the original of a function that fails. The
// same run records for the debug tables where the values went. --verify has a check of its own.
//
// Both versions are run on numbers that stand for values. Each instruction has to get the same ones
// as in the original, and accesses to memory have to keep their order. Where paths meet, two
// registers are known to hold one value only if they do on every path.
#include "rewrite/registers/webs.h"

enum { TRACKED = 32, HALF = TRACKED / 2 };
enum { MAX_SWEEPS = 64 }; // a tangle of jumps back could take one for each

typedef enum Version { ORIGINAL, REWORKED } Version;

typedef struct Values {
  uint32_t old[TRACKED], new[TRACKED];
  bool is_reached;
} Values;

typedef struct Join {
  uint32_t holders[TRACKED]; // for each of the original's registers, a set of the new ones
  bool is_reached;
} Join;

typedef struct Checker {
  const Program *program;
  const Function *function;
  const Revision *revision;
  const Insn *originals;
  Join **joins, cases;     // by instruction
  uint32_t (*sources)[2];  // likewise: the values that the original reads
  Operands (*operands)[2]; // likewise: the original's and the new ones
  Arena *arena;
  uint32_t named; // by some operand, in either version; the others are always the same in both
  unsigned width; // no register from this number up is an operand
  Rework *rework; // in a sweep that may be the last
  size_t open[TRACKED]; // 1 + the index of each register's latest renaming
  bool is_settled, failed;
} Checker;

static uint32_t value_made_by(size_t index, unsigned reg) {
  return (uint32_t)(index + 2) * TRACKED + reg;
}

static void meet(Join *into, const Join *from) {
  if (!into->is_reached) *into = *from;
  for (unsigned reg = 0; reg < TRACKED; reg++) into->holders[reg] &= from->holders[reg];
}

// From a table, so that the compiler can do the loops below in vectors.
#define FOUR_BITS(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
static const uint32_t BIT[TRACKED] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                      FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

static uint32_t holders_of(const uint32_t *values, uint32_t value, unsigned width) {
  uint32_t set = 0;
  for (unsigned reg = 0; reg < HALF; reg++) set |= -(uint32_t)(values[reg] == value) & BIT[reg];
  if (width == HALF) return set;
  for (unsigned reg = HALF; reg < TRACKED; reg++)
    set |= -(uint32_t)(values[reg] == value) & BIT[reg];
  return set;
}

static uint32_t differences(const uint32_t *a, const uint32_t *b, unsigned width) {
  uint32_t set = 0;
  for (unsigned reg = 0; reg < HALF; reg++) set |= -(uint32_t)(a[reg] != b[reg]) & BIT[reg];
  if (width == HALF) return set;
  for (unsigned reg = HALF; reg < TRACKED; reg++) set |= -(uint32_t)(a[reg] != b[reg]) & BIT[reg];
  return set;
}

static bool arrive(const Checker *checker, Join *into, const Values *now) {
  if (!into->is_reached) {
    FOR_EACH_REGISTER (reg, checker->named)
      into->holders[reg] = holders_of(now->new, now->old[reg], checker->width) & checker->named;
    return into->is_reached = true;
  }
  bool has_lost = false;
  FOR_EACH_REGISTER (reg, checker->named)
    FOR_EACH_REGISTER (holder, into->holders[reg]) {
      if (now->new[holder] == now->old[reg]) continue;
      into->holders[reg] &= ~BIT[holder];
      has_lost = true;
    }
  return has_lost;
}

static void depart(const Checker *checker, Values *now, const Join *from) {
  now->is_reached = from->is_reached;
  for (unsigned reg = 0; reg < TRACKED; reg++) now->old[reg] = now->new[reg] = reg;
  FOR_EACH_REGISTER (reg, checker->named) {
    Registers holders = from->holders[reg];
    now->old[reg] = holders ? (uint32_t)__builtin_ctzll(holders) : TRACKED + reg;
    FOR_EACH_REGISTER (holder, holders) now->new[holder] = now->old[reg];
  }
}

static uint32_t value_in(const uint32_t *values, unsigned reg) {
  return reg == NO_REGISTER ? UINT32_MAX : values[reg];
}

// Sets the values that it reads, in a fixed order if theirs makes no difference.
static inline bool execute(const Checker *checker, uint32_t *values, size_t at, Version version,
                           uint32_t read[2]) {
  const Insn *insn = (version == ORIGINAL ? checker->originals : checker->function->first) + at;
  if (insn->history.is_deleted) return false;
  const Operands operands = checker->operands[at][version];
  uint32_t first = value_in(values, operands.registers[1]),
           second = value_in(values, operands.registers[2]);
  read[0] = operands.commutes ? MIN(first, second) : first;
  read[1] = operands.commutes ? MAX(first, second) : second;
  size_t origin = version == ORIGINAL ? at : checker->revision->origins[at];
  if (operands.registers[0] != NO_REGISTER)
    values[operands.registers[0]] = operands.is_move ? first : value_made_by(origin, 0);
  return !operands.is_move;
}

// A debugger looks at a call while its callee runs, so what that overwrites holds nothing.
static void record_values(Checker *checker, const Values *now, const Insn *insn,
                          Registers overwritten) {
  FOR_EACH_REGISTER (reg, differences(now->old, now->new, checker->width)) {
    uint32_t holders = holders_of(now->new, now->old[reg], checker->width) & ~(uint32_t)overwritten;
    Renaming renaming = {insn->offset, insn->offset + insn->size, (uint8_t)reg,
                         holders ? (uint8_t)__builtin_ctz(holders) : NO_REGISTER};
    Renaming *last =
        checker->open[reg] ? &checker->rework->renamings.items[checker->open[reg] - 1] : NULL;
    if (last && last->end == renaming.start && last->to == renaming.to) {
      last->end = renaming.end;
      continue;
    }
    VEC_PUSH(checker->arena, checker->rework->renamings, renaming);
    checker->open[reg] = checker->rework->renamings.count;
  }
}

// A rule may describe a save once it is done, and a restore at any later time.
static void record_frame(const Checker *checker, const Insn *first, const Insn *end) {
  RuleShift shift = {first->offset, end[-1].offset + end[-1].size, 0};
  bool has_moved = false;
  for (const Insn *insn = first; insn < end; insn++) {
    has_moved |= checker->function->first + origin_of(checker->revision, insn) != insn;
    if (freedom_of(checker->revision, insn).is_frame_slot)
      shift.to = insn->effects.stores ? insn->offset + insn->size : shift.end;
  }
  if (has_moved && shift.to) VEC_PUSH(checker->arena, checker->rework->rule_shifts, shift);
}

static void run_window(Checker *checker, Values *now, size_t first, size_t end) {
  const Insn *insns = checker->function->first;
  uint32_t ahead[TRACKED], read[2], next_access = 0;
  memcpy(ahead, now->old, sizeof ahead);
  size_t missing = 0;
  for (size_t at = first; at < end; at++)
    missing += execute(checker, ahead, at, ORIGINAL, checker->sources[at]);
  for (size_t at = first; at < end; at++) {
    const Insn *insn = &insns[at];
    if (checker->rework) record_values(checker, now, insn, 0);
    if (checker->rework) execute(checker, now->old, at, ORIGINAL, read);
    if (!execute(checker, now->new, at, REWORKED, read)) continue;
    missing--;
    uint32_t origin = origin_of(checker->revision, insn);
    checker->failed |= origin < first || origin >= end || read[0] != checker->sources[origin][0] ||
                       read[1] != checker->sources[origin][1];
    if (!insn_loads_or_stores(insn) || freedom_of(checker->revision, insn).is_frame_slot) continue;
    checker->failed |= origin < next_access;
    next_access = origin + 1;
  }
  checker->failed |= missing != 0;
  memcpy(now->old, ahead, sizeof ahead);
  if (checker->rework) record_frame(checker, insns + first, insns + end);
}

static void run_fixed(Checker *checker, Values *now, size_t at) {
  const Program *program = checker->program;
  const Insn *insn = &checker->originals[at];
  if (checker->rework) record_values(checker, now, insn, fixed_writes(program, insn));
  FOR_EACH_REGISTER (reg,
                     fixed_reads(program, insn) & program->rewriter->renamable & checker->named)
    checker->failed |= now->old[reg] != now->new[reg];
  FOR_EACH_REGISTER (reg, fixed_writes(program, insn) & checker->named)
    now->old[reg] = now->new[reg] = value_made_by(at, (unsigned)reg);
}

// Returns the index of the last instruction that it ran.
static size_t run_from(Checker *checker, Values *now, size_t at) {
  const Function *function = checker->function;
  const Freedom *freedoms = checker->revision->freedoms;
  size_t count = (size_t)(function->last - function->first), end = at + 1;
  while (freedoms[at].is_movable && end < count && !checker->joins[end] && freedoms[end].is_movable)
    end++;
  if (freedoms[at].is_renamable) run_window(checker, now, at, end);
  else run_fixed(checker, now, at);
  return end - 1;
}

static void sweep(Checker *checker) {
  const Function *function = checker->function;
  Values now = {0};
  for (size_t at = 0; function->first + at < function->last; at++) {
    Join *join = checker->joins[at];
    if (join && now.is_reached) arrive(checker, join, &now);
    if (join && function->first[at].place.is_entered && checker->cases.is_reached)
      meet(join, &checker->cases);
    if (join) depart(checker, &now, join);
    if (!now.is_reached) continue;
    at = run_from(checker, &now, at);
    const Insn *insn = function->first + at;
    if (is_local_jump(insn) &&
        arrive(checker, checker->joins[insn->target - function->first], &now))
      checker->is_settled &= insn->target > insn;
    if (jumps_to_cases(insn) && arrive(checker, &checker->cases, &now)) checker->is_settled = false;
    now.is_reached = insn_continues(insn);
  }
}

static Join *join_at(Checker *checker, Arena *arena, const Insn *insn) {
  Join **join = &checker->joins[insn - checker->function->first];
  if (!*join) *join = NEW(arena, Join);
  return *join;
}

static bool have_one_encoding(const Insn *a, const Insn *b) {
  return a->bytes == b->bytes && a->operand == b->operand && a->writes == b->writes;
}

// Returns whether any path leads back, so that one sweep may not be enough.
static bool prepare(Checker *checker, Arena *arena) {
  const Program *program = checker->program;
  const Function *function = checker->function;
  bool has_loops = false;
  Join at_entry = {.is_reached = true};
  for (unsigned reg = 0; reg < TRACKED; reg++) at_entry.holders[reg] = 1U << reg;
  FOR_EACH_INSN (insn, function) {
    size_t at = (size_t)(insn - function->first);
    Operands *operands = checker->operands[at];
    if (checker->revision->freedoms[at].is_renamable) {
      program->rewriter->get_operands(program, &checker->originals[at], &operands[ORIGINAL]);
      if (have_one_encoding(insn, &checker->originals[at])) operands[REWORKED] = operands[ORIGINAL];
      else program->rewriter->get_operands(program, insn, &operands[REWORKED]);
      for (int i = 0; i < 3; i++)
        checker->named |= (uint32_t)(register_bit(operands[ORIGINAL].registers[i]) |
                                     register_bit(operands[REWORKED].registers[i]));
    }
    if (is_local_jump(insn)) join_at(checker, arena, insn->target);
    if (insn->place.is_entered) join_at(checker, arena, insn);
    if (insn_is_entry(insn)) meet(join_at(checker, arena, insn), &at_entry);
    has_loops |= jumps_to_cases(insn) || (is_local_jump(insn) && insn->target <= insn);
  }
  return has_loops;
}

Verdict check_rework(const Program *program, Worker *worker, const Revision *revision,
                     const Insn *originals, Rework *rework) {
  const Function *function = revision->function;
  Arena *scratch = &worker->scratch;
  size_t count = (size_t)(function->last - function->first);
  Checker checker = {program,
                     function,
                     revision,
                     originals,
                     NEW_ARRAY(scratch, Join *, count),
                     .sources = arena_alloc(scratch, count * sizeof *checker.sources),
                     .operands = arena_alloc(scratch, count * sizeof *checker.operands),
                     .arena = worker->arena,
                     .width = program->rewriter->renamable >> HALF ? TRACKED : HALF};
  if (prepare(&checker, scratch)) sweep(&checker);
  checker.rework = rework;
  checker.is_settled = false;
  for (int left = MAX_SWEEPS; left && !checker.is_settled && !checker.failed; left--) {
    checker.is_settled = true;
    rework->renamings.count = rework->rule_shifts.count = 0;
    memset(checker.open, 0, sizeof checker.open);
    sweep(&checker);
  }
  return checker.failed ? VERDICT_DIFFERENT : checker.is_settled ? VERDICT_SAME : VERDICT_UNKNOWN;
}

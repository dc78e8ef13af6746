// Guesses at shorter code. None has to be right, since trial_apply checks them all.
#include "arch/avr/rewrite/simplify.h"

enum { X = REGISTER_X, Y = REGISTER_Y, Z = REGISTER_Z };

static Registers registers_from(unsigned number, unsigned width) {
  return ((1ULL << width) - 1) << number;
}

// Uses `to` in place of the operands among `moved`, which lie at `from`.
static void rename_operands(Trial *trial, unsigned at, Registers moved, unsigned from,
                            unsigned to) {
  uint16_t word = insn_word(trial->first + at);
  AvrOperands operands = avr_operands(word);
  bool is_renamed = false;
  for (unsigned i = 0; i < 2; i++) {
    unsigned number = operands.registers[i];
    // A result that does not depend on the old value starts a life of its own.
    if (number == NO_REGISTER || !(moved >> number & 1) || (!operands.is_read[i] && at)) continue;
    operands.registers[i] = (uint8_t)(number - from + to);
    is_renamed = true;
  }
  if (!is_renamed) return;
  if (avr_set_operands(&word, &operands)) trial_set(trial, at, word);
  else trial->has_failed = true;
  if (is_move(word) && operands.registers[0] == operands.registers[1]) trial_delete(trial, at);
}

// Renames the values that the first instruction leaves in these registers, for as long as they
// live.
static void rename_onward(Trial *trial, unsigned from, unsigned to, unsigned width) {
  Registers moved = registers_from(from, width);
  for (unsigned at = 1; at < trial->count && (moved &= trial->first[at].live); at++) {
    const Insn *insn = trial->first + at;
    if (!insn->history.is_deleted && insn->reads & moved)
      rename_operands(trial, at, moved, from, to);
    moved &= ~(insn->writes & ~insn->reads);
  }
}

static bool holds(const Values *values, unsigned number, const uint64_t *wanted, unsigned width) {
  return !memcmp(&values->of[number], wanted, width * sizeof *wanted);
}

// A copy or a constant is needless if its users can take it from where it already is.
static bool use_other_holder(Trial *trial, unsigned result, unsigned width) {
  Values after = *trial->values;
  values_run(&after, trial->first);
  for (unsigned other = 0; other < 32; other += width) {
    if (!holds(trial->values, other, &after.of[result], width)) continue;
    trial_delete(trial_reset(trial), 0);
    if (other != result) rename_onward(trial, result, other, width);
    if (trial_apply(trial)) return true;
  }
  return false;
}

// A value that is copied later can be made in that place at once.
static bool make_in_place(Trial *trial, unsigned result, unsigned width) {
  for (unsigned at = 1; at < trial->count; at++) {
    const Insn *insn = trial->first + at;
    if (!is_move(insn_word(insn)) || insn->reads != registers_from(result, width)) continue;
    unsigned place = avr_operands(insn_word(insn)).registers[0];
    rename_operands(trial_reset(trial), 0, insn->reads, result, place);
    rename_onward(trial, result, place, width);
    return trial->length > at && trial->insns[at].history.is_deleted && trial_apply(trial);
  }
  return false;
}

// Two bytes of a pair, set one after the other, can be copied at once.
static bool copy_as_pair(Trial *trial, unsigned result) {
  unsigned pair = result & ~1U;
  if (trial->count < 2 || !(trial->first[1].writes >> (result ^ 1) & 1)) return false;
  Values after = *trial->values;
  for (unsigned at = 0; at < 2; at++) values_run(&after, trial->first + at);
  for (unsigned other = 0; other < 32; other += 2) {
    if (other == pair || !holds(trial->values, other, &after.of[pair], 2)) continue;
    trial_set(trial_reset(trial), 0, encode_movw(pair, other));
    trial_delete(trial, 1);
    if (trial_apply(trial)) return true;
  }
  return false;
}

// X has no displacement, so compilers step it to and fro. Y and Z need no steps.
static bool displace(Trial *trial, unsigned source) {
  unsigned base = source == Y ? Y : Z, steps = 0;
  if (source == base) trial_delete(trial_reset(trial), 0);
  else trial_set(trial_reset(trial), 0, encode_movw(Z, source));
  int offset = 0;
  for (unsigned at = 1; at < trial->count && trial->first[at].live & POINTER_X; at++) {
    const Insn *insn = trial->first + at;
    uint16_t word = insn_word(insn);
    if (!(insn->reads & POINTER_X)) continue;
    Operation operation;
    avr_describe(CORE_CLASSIC, word, &operation);
    if (pair_addend_of(word)) {
      offset += pair_addend_of(word);
      trial_delete(trial, at);
      steps++;
    } else if (source_is_register(operation.memory.base, X)) {
      trial_set(trial, at, as_displaced(word, base, (unsigned)(offset + operation.memory.offset)));
      offset += operation.memory.base_change;
    }
  }
  return (steps || source == base) && trial_apply(trial);
}

// A step of a pointer can be left to the next one.
static bool join_steps(Trial *trial) {
  const Insn *first = trial->first;
  unsigned at = 1;
  while (at < trial->count && !(first[at].reads & first->reads)) at++;
  if (at == trial->count || first[at].reads != first->reads) return false;
  int next = pair_addend_of(insn_word(first + at)), sum = pair_addend_of(insn_word(first)) + next;

  trial_delete(trial_reset(trial), 0);
  if (!sum) trial_delete(trial, at);
  else trial_set(trial, at, encode_pair_step(avr_operands(insn_word(first)).registers[0], sum));
  return next && trial_apply(trial);
}

static bool remove_unused(Trial *trial) {
  if (trial->first->writes & trial->first[1].live) return false;
  trial_delete(trial_reset(trial), 0);
  return trial_apply(trial);
}

bool avr_propose(Trial *trial) {
  const Insn *first = trial->first;
  uint16_t word = insn_word(first);
  AvrOperands operands = avr_operands(word);
  unsigned result = operands.registers[0], width = operands.width;
  if (pair_addend_of(word)) return remove_unused(trial) || join_steps(trial);
  if (!operands.is_written || operands.is_read[0]) return false;
  bool only_sets = is_move(word) || is_clear(word) || (is_ldi(word) && !first->ref.symbol);
  if (only_sets && (remove_unused(trial) || use_other_holder(trial, result, width) ||
                    (width == 1 && copy_as_pair(trial, result))))
    return true;
  return (width == 2 && result == X && displace(trial, operands.registers[1])) ||
         make_in_place(trial, result, width);
}

#include "rewrite/registers/undo.h"

enum { WORDS = sizeof(Insn) / sizeof(uint64_t) };

_Static_assert(WORDS <= 16 && sizeof(Insn) % sizeof(uint64_t) == 0,
               "a mask has a bit for each word");

static uint64_t word_of(const Insn *insn, unsigned index) {
  uint64_t word;
  memcpy(&word, (const char *)insn + index * sizeof word, sizeof word);
  return word;
}

UndoLog make_undo_log(Arena *arena, Arena *scratch, const Function *function, const Insn *before) {
  size_t count = (size_t)(function->last - function->first);
  uint16_t *masks = NEW_ARRAY(arena, uint16_t, count);
  VEC(uint64_t) words = {0};
  for (size_t at = 0; at < count; at++) {
    const Insn *now = function->first + at;
    uint64_t differences = 0;
    for (unsigned i = 0; i < WORDS; i++) differences |= word_of(now, i) ^ word_of(before + at, i);
    if (!differences) continue;
    for (unsigned i = 0; i < WORDS; i++) {
      if (word_of(now, i) == word_of(before + at, i)) continue;
      masks[at] |= 1 << i;
      VEC_PUSH(scratch, words, word_of(before + at, i));
    }
  }
  return (UndoLog){masks, arena_copy(arena, words.items, words.count * sizeof *words.items)};
}

Insn *undo_on_copy(Arena *arena, const Function *function, UndoLog log) {
  size_t count = (size_t)(function->last - function->first);
  Insn *copy = arena_copy(arena, function->first, count * sizeof(Insn));
  for (size_t at = 0; at < count; at++)
    for (unsigned left = log.masks[at]; left; left &= left - 1)
      memcpy((char *)&copy[at] + __builtin_ctz(left) * sizeof *log.words, log.words++,
             sizeof *log.words);
  return copy;
}

#include "base/sort.h"

#include "base/vec.h"

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS, FEW = 128 };

static int compare_ranks(const void *a, const void *b) {
  return COMPARE(((const Ranked *)a)->rank, ((const Ranked *)b)->rank);
}

static void sort_by_digit(const Ranked *from, Ranked *to, size_t count, int shift) {
  size_t starts[DIGITS + 1] = {0};
  for (size_t i = 0; i < count; i++) starts[(from[i].rank >> shift) % DIGITS + 1]++;
  for (size_t digit = 1; digit < DIGITS; digit++) starts[digit] += starts[digit - 1];
  for (size_t i = 0; i < count; i++) to[starts[(from[i].rank >> shift) % DIGITS]++] = from[i];
}

void sort_ranked(Ranked *items, size_t count) {
  if (count < FEW) {
    sort_stable(items, count, sizeof *items, compare_ranks);
    return;
  }
  uint64_t unsorted = 0; // the bits in which they differ
  for (size_t i = 0; i < count; i++) unsorted |= items[i].rank ^ items[0].rank;
  Arena scratch = {0};
  Ranked *from = items, *to = NEW_UNSET(&scratch, Ranked, count);
  while (unsorted) {
    int shift = __builtin_ctzll(unsorted);
    sort_by_digit(from, to, count, shift);
    unsorted &= ~((uint64_t)(DIGITS - 1) << shift);
    Ranked *sorted = to;
    to = from;
    from = sorted;
  }
  if (from != items) memcpy(items, from, count * sizeof *items);
  arena_release(&scratch);
}

void sort_pointers(void **items, size_t count, uint64_t (*rank_of)(const void *item)) {
  Arena scratch = {0};
  Ranked *order = NEW_UNSET(&scratch, Ranked, count);
  void **unsorted = arena_copy(&scratch, (void *)items, count * sizeof *items);
  for (size_t i = 0; i < count; i++) order[i] = (Ranked){rank_of(items[i]), i};
  sort_ranked(order, count);
  for (size_t i = 0; i < count; i++) items[i] = unsorted[order[i].index];
  arena_release(&scratch);
}

#include "base/sort.h"

#include <string.h>

#include "base/arena.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW = 64 };

static void insertion_sort(Ranked *items, size_t count) {
  for (size_t next = 1; next < count; next++) {
    Ranked item = items[next];
    size_t at = next;
    for (; at && items[at - 1].rank > item.rank; at--) items[at] = items[at - 1];
    items[at] = item;
  }
}

static void sort_by_digit(const Ranked *from, Ranked *to, size_t count, int shift) {
  uint32_t starts[DIGITS + 1] = {0};
  for (size_t i = 0; i < count; i++) starts[(from[i].rank >> shift) % DIGITS + 1]++;
  for (size_t digit = 1; digit < DIGITS; digit++) starts[digit] += starts[digit - 1];
  for (size_t i = 0; i < count; i++) to[starts[(from[i].rank >> shift) % DIGITS]++] = from[i];
}

void sort_ranked(Ranked *items, size_t count) {
  if (count < FEW) {
    insertion_sort(items, count);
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

void sort_by_rank(void *items, size_t count, size_t size, uint64_t (*rank_of)(const void *item)) {
  size_t sorted = 1;
  while (sorted < count &&
         rank_of((char *)items + (sorted - 1) * size) <= rank_of((char *)items + sorted * size))
    sorted++;
  if (sorted >= count) return;
  Arena scratch = {0};
  Ranked *order = NEW_UNSET(&scratch, Ranked, count);
  const char *unsorted = arena_copy(&scratch, items, count * size);
  for (size_t i = 0; i < count; i++) order[i] = (Ranked){rank_of(unsorted + i * size), i};
  sort_ranked(order, count);
  for (size_t i = 0; i < count; i++)
    memcpy((char *)items + i * size, unsorted + order[i].index * size, size);
  arena_release(&scratch);
}

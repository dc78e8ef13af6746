// Sorting by a number, in time that is linear in the count.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Ranked {
  uint64_t rank;
  size_t index; // of the caller's item
} Ranked;

// Both are ascending, and stable.
void sort_ranked(Ranked *items, size_t count);
void sort_pointers(void **items, size_t count, uint64_t (*rank_of)(const void *item));

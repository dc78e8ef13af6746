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
void sort_by_rank(void *items, size_t count, size_t size, uint64_t (*rank_of)(const void *item));
#define VEC_RANK(vec, rank_of)                                                                     \
  sort_by_rank((void *)(vec).items, (vec).count, sizeof(*(vec).items), rank_of)

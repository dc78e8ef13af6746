#include "layout/tails.h"

#include "base/sort.h"

enum { RANKED_BYTES = 7 };

// The rank holds seven bytes of the constant, going back from those that are skipped, and then how
// many are left, up to 8.
static uint64_t rank_backwards(const Constant *constant, uint32_t skipped) {
  uint32_t left = constant->size - skipped;
  uint64_t rank = 0;
  for (uint32_t i = 1; i <= RANKED_BYTES; i++)
    rank = rank << 8 | (i <= left ? constant->bytes[left - i] : 0);
  return rank << 8 | MIN(left, RANKED_BYTES + 1);
}

// A run of constants that are equal in what was sorted by so far.
typedef struct Tie {
  Ranked *first;
  size_t count;
  uint32_t skipped;
} Tie;

typedef VEC(Tie) TieList;

static void sort_tie(Arena *arena, const Constant *constants, Tie tie, TieList *ties) {
  sort_ranked(tie.first, tie.count);
  for (Ranked *run = tie.first, *next = run, *end = run + tie.count; run < end; run = next) {
    while (next < end && next->rank == run->rank) next++;
    if (next - run > 1 && constants[run->index].size > tie.skipped)
      VEC_PUSH(arena, *ties, (Tie){run, (size_t)(next - run), tie.skipped});
  }
}

// By the ranks that they have, and then by their bytes from the last to the first.
static void sort_backwards(Arena *arena, const Constant *constants, Ranked *all, size_t count) {
  TieList ties = {0};
  sort_tie(arena, constants, (Tie){all, count, 0}, &ties);
  while (ties.count) {
    Tie tie = ties.items[--ties.count];
    for (Ranked *item = tie.first; item < tie.first + tie.count; item++)
      item->rank = rank_backwards(&constants[item->index], tie.skipped);
    tie.skipped += RANKED_BYTES;
    sort_tie(arena, constants, tie, &ties);
  }
}

void share_tails(Constant *constants, uint32_t end, uint64_t alignment) {
  Arena scratch = {0};
  VEC(Ranked) sorted = {0};
  bool all_aligned = true;
  for (uint32_t index = 1; index < end; index++) {
    const Constant *constant = &constants[index];
    if (constant->within) continue;
    // An aligned string can only be the tail of one whose length leaves the same remainder.
    VEC_PUSH(&scratch, sorted, (Ranked){constant->size % constant->alignment, index});
    all_aligned &= constant->alignment == alignment;
  }
  if (!all_aligned)
    FOR_EACH_REF (Ranked *item, sorted) item->rank = 0;
  sort_backwards(&scratch, constants, sorted.items, sorted.count);
  Constant *longer = NULL;
  for (size_t i = sorted.count; i--;) {
    Constant *tail = &constants[sorted.items[i].index];
    if (longer && longer->size > tail->size && longer->alignment >= tail->alignment &&
        (longer->size - tail->size) % tail->alignment == 0 &&
        !memcmp(longer->bytes + longer->size - tail->size, tail->bytes, tail->size))
      tail->within = (uint32_t)(longer - constants);
    else longer = tail;
  }
  arena_release(&scratch);
}

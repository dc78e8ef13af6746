// Growable arrays in an arena. A zeroed vector is empty. Growth moves the items.
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/arena.h"

#define VEC(Type)                                                                                  \
  struct {                                                                                         \
    Type *items;                                                                                   \
    size_t count, capacity;                                                                        \
  }

// For a record that has to be small. The count comes first, since it is read most.
#define SMALL_VEC(Type)                                                                            \
  struct {                                                                                         \
    uint32_t count, capacity;                                                                      \
    Type *items;                                                                                   \
  }

typedef VEC(const char *) TextList;

#define VEC_GROWN(vec, needed) MAX((size_t)(needed), 2 * (size_t)(vec).capacity)
#define VEC_RESERVE(arena, vec, needed)                                                            \
  ((needed) > (vec).capacity                                                                       \
       ? ((vec).items = arena_grow(arena, (vec).items, (vec).capacity * sizeof(*(vec).items),      \
                                   VEC_GROWN(vec, needed) * sizeof(*(vec).items)),                 \
          (void)((vec).capacity = VEC_GROWN(vec, needed)))                                         \
       : (void)0)

// The value must not read the vector's count.
#define VEC_PUSH(arena, vec, ...)                                                                  \
  (VEC_RESERVE(arena, vec, (vec).count + 1), (void)((vec).items[(vec).count++] = (__VA_ARGS__)))

#define VEC_INSERT(arena, vec, at, ...)                                                            \
  (VEC_RESERVE(arena, vec, (vec).count + 1),                                                       \
   memmove((vec).items + (at) + 1, (vec).items + (at),                                             \
           ((vec).count++ - (at)) * sizeof(*(vec).items)),                                         \
   (void)((vec).items[at] = (__VA_ARGS__)))

#define VEC_LAST(vec) ((vec).items[(vec).count - 1])

// FOR_EACH(Section *section, list) gives each item, and FOR_EACH_REF(Edit *edit, list) its address.
// Both also visit items that the body appends.
#define FOR_EACH(declaration, vec) FOR_EACH_AS(declaration, vec, (vec).items[each_at])
#define FOR_EACH_REF(declaration, vec) FOR_EACH_AS(declaration, vec, &(vec).items[each_at])
#define FOR_EACH_AS(declaration, vec, item)                                                        \
  for (size_t each_at = 0, each_on = 1; each_on && each_at < (vec).count;                          \
       each_on = !each_on, each_at++)                                                              \
    for (declaration = item; each_on; each_on = 0)

// As `while (at < end && condition) at++`, by halving. Once false, the condition must stay false.
#define SKIP_WHILE(at, end, condition)                                                             \
  for (size_t skip_low = (at), skip_high = (end);                                                  \
       (at) = (skip_low + skip_high) / 2, skip_low < skip_high;)                                   \
  (void)((condition) ? (skip_low = (at) + 1) : (skip_high = (at)))

// Sorting is stable, so the output never depends on the C library's qsort.
typedef int Compare(const void *a, const void *b);
void sort_stable(void *items, size_t count, size_t item_size, Compare *compare);
#define VEC_SORT(vec, compare) sort_stable((vec).items, (vec).count, sizeof(*(vec).items), compare)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

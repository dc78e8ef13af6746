#include "base/vec.h"

void *vec_grow(Arena *arena, void *items, size_t *capacity, size_t needed, size_t item_size) {
  size_t old_capacity = *capacity;
  *capacity = MAX(needed, old_capacity * 2);
  return arena_grow(arena, items, old_capacity * item_size, *capacity * item_size);
}

static void merge_sort(char *items, char *spare, size_t count, size_t size, Compare *compare) {
  if (count < 2) return;
  char *right = items + count / 2 * size, *end = items + count * size;
  merge_sort(items, spare, count / 2, size, compare);
  merge_sort(right, spare, count - count / 2, size, compare);
  if (compare(right - size, right) <= 0) return;
  char *left = memcpy(spare, items, (size_t)(right - items)), *left_end = left + (right - items);
  for (char *out = items; left < left_end; out += size) {
    char **from = right < end && compare(left, right) > 0 ? &right : &left;
    memcpy(out, *from, size);
    *from += size;
  }
}

void sort_stable(void *items, size_t count, size_t item_size, Compare *compare) {
  char *bytes = items;
  size_t in_order = 1;
  while (in_order < count &&
         compare(bytes + (in_order - 1) * item_size, bytes + in_order * item_size) <= 0)
    in_order++;
  if (in_order >= count) return;
  Arena scratch = {0};
  merge_sort(items, arena_alloc(&scratch, count / 2 * item_size), count, item_size, compare);
  arena_release(&scratch);
}

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum { SHORT_RUN = 6, SPARE_ON_STACK = 4096 };

// With a constant size, copying an item is a move or two.
static inline void copy_item(char *to, const char *from, size_t size) {
  if (size == 8) memcpy(to, from, 8);
  else if (size == 16) memcpy(to, from, 16);
  else if (size == 4) memcpy(to, from, 4);
  else memcpy(to, from, size);
}

static void insertion_sort(char *items, char *spare, size_t count, size_t size, Compare *compare) {
  for (char *next = items + size; next < items + count * size; next += size) {
    if (compare(next - size, next) <= 0) continue;
    char *at = next;
    copy_item(spare, next, size);
    do {
      copy_item(at, at - size, size);
      at -= size;
    } while (at > items && compare(at - size, spare) > 0);
    copy_item(at, spare, size);
  }
}

static void merge_sort(char *items, char *spare, size_t count, size_t size, Compare *compare) {
  if (count <= SHORT_RUN) {
    insertion_sort(items, spare, count, size, compare);
    return;
  }
  char *right = items + count / 2 * size, *end = items + count * size;
  merge_sort(items, spare, count / 2, size, compare);
  merge_sort(right, spare, count - count / 2, size, compare);
  if (compare(right - size, right) <= 0) return;
  char *left = memcpy(spare, items, (size_t)(right - items)), *left_end = left + (right - items);
  for (; left < left_end && right < end; items += size) {
    bool takes_right = compare(left, right) > 0;
    copy_item(items, takes_right ? right : left, size);
    right += takes_right * size;
    left += !takes_right * size;
  }
  memcpy(items, left, (size_t)(left_end - left));
}

void sort_stable(void *items, size_t count, size_t item_size, Compare *compare) {
  if (count < 2) return;
  uint64_t on_stack[SPARE_ON_STACK / sizeof(uint64_t)];
  size_t spare_size = count / 2 * item_size;
  if (spare_size <= sizeof on_stack) {
    merge_sort(items, (char *)on_stack, count, item_size, compare);
    return;
  }
  Arena scratch = {0};
  merge_sort(items, arena_alloc(&scratch, spare_size), count, item_size, compare);
  arena_release(&scratch);
}

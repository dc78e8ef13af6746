#include "base/pages.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

// Passes take and release scratch memory dozens of times. Clearing the little that one used costs
// less than having the system clear whole huge pages for the next.
static _Atomic(void *) kept;

void *pages_map(size_t size) {
  void *cleared = size == USUAL_MAPPING_SIZE ? atomic_exchange(&kept, NULL) : NULL;
  if (cleared) return cleared;
  char *mapped =
      mmap(NULL, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  size_t before = -(uintptr_t)mapped % HUGE_PAGE_SIZE;
  if (before) munmap(mapped, before);
  munmap(mapped + before + size, HUGE_PAGE_SIZE - before);
  madvise(mapped + before, size, MADV_HUGEPAGE);
  return mapped + before;
}

void pages_unmap(void *pages, size_t size, size_t used) {
  if (size == USUAL_MAPPING_SIZE && used < size / 2)
    pages = atomic_exchange(&kept, memset(pages, 0, used));
  if (pages) munmap(pages, size);
}

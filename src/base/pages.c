#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>

void *pages_map(size_t size) {
  char *mapped =
      mmap(NULL, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  size_t before = -(uintptr_t)mapped % HUGE_PAGE_SIZE;
  if (before) munmap(mapped, before);
  munmap(mapped + before + size, HUGE_PAGE_SIZE - before);
  madvise(mapped + before, size, MADV_HUGEPAGE);
  return mapped + before;
}

void pages_unmap(void *pages, size_t size) { munmap(pages, size); }

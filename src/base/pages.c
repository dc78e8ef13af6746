#include "base/pages.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arena.h"

enum {
  REGION_SIZE = 128 << 20,
  LARGEST_KEPT = REGION_SIZE / 4,
  SMALL_START = HUGE_PAGE_SIZE, // a link that needs no more does not repay a huge page
};

typedef struct FreeRun {
  struct FreeRun *next; // at a higher address
  size_t size;
} FreeRun;

static struct {
  pthread_mutex_t lock;
  FreeRun *runs;
  char *untouched, *small_end, *end;
  char *prepared; // what pages_prepare asked for
  size_t prepared_size;
} store = {.lock = PTHREAD_MUTEX_INITIALIZER};

// All but the first `small` bytes are in huge pages.
static char *map(size_t size, size_t small) {
  char *mapped =
      mmap(NULL, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  char *start = mapped + -(uintptr_t)(mapped + small) % HUGE_PAGE_SIZE;
  if (start > mapped) munmap(mapped, (size_t)(start - mapped));
  madvise(start + small, size - small, MADV_HUGEPAGE);
  return start;
}

static char *take_used(size_t size) {
  FreeRun **link = &store.runs;
  while (*link && (*link)->size < size) link = &(*link)->next;
  FreeRun *run = *link;
  if (!run) return NULL;
  run->size -= size;
  if (!run->size) *link = run->next;
  return (char *)run + run->size;
}

static char *take_untouched(size_t size) {
  if (size > (size_t)(store.end - store.untouched)) {
    char *region = map(REGION_SIZE, store.end ? 0 : SMALL_START);
    if (!region) return NULL;
    store.small_end = store.end ? region : region + SMALL_START;
    store.untouched = region;
    store.end = region + REGION_SIZE;
  }
  store.untouched += size;
  return store.untouched - size;
}

void *pages_take(size_t size, bool zeroed) {
  if (size > LARGEST_KEPT) return map(size, 0);
  pthread_mutex_lock(&store.lock);
  char *used = take_used(size), *memory = used ? used : take_untouched(size);
  pthread_mutex_unlock(&store.lock);
  return used && zeroed ? memset(used, 0, size) : memory;
}

void pages_expect_many(void) {
  pthread_mutex_lock(&store.lock);
  if ((uintptr_t)store.untouched < (uintptr_t)store.small_end) store.untouched = store.small_end;
  pthread_mutex_unlock(&store.lock);
}

static void *fault_in(void *unused) {
  madvise(store.prepared, store.prepared_size, MADV_POPULATE_WRITE);
  return unused;
}

void pages_prepare(size_t size) {
  if (store.prepared || !store.end) return;
  store.prepared = store.untouched + -(uintptr_t)store.untouched % HUGE_PAGE_SIZE;
  if (store.prepared >= store.end) return;
  store.prepared_size = MIN(size, (size_t)(store.end - store.prepared));
  pthread_t id;
  if (!pthread_create(&id, NULL, fault_in, NULL)) pthread_detach(id);
}

static void join_next(FreeRun *run) {
  if ((char *)run + run->size != (char *)run->next) return;
  *run = (FreeRun){run->next->next, run->size + run->next->size};
}

void pages_give_back(void *memory, size_t size) {
  if (size > LARGEST_KEPT) {
    munmap(memory, size);
    return;
  }
  pthread_mutex_lock(&store.lock);
  FreeRun *run = memory, *before = NULL, **link = &store.runs;
  for (; *link && (uintptr_t)*link < (uintptr_t)run; link = &before->next) before = *link;
  *run = (FreeRun){*link, size};
  *link = run;
  if (run->next) join_next(run);
  if (before) join_next(before);
  pthread_mutex_unlock(&store.lock);
}

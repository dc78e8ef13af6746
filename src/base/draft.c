#include "base/draft.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/pages.h"
#include "base/parallel.h"

typedef struct Reading {
  int descriptor;
  uint8_t *data;
  size_t size;
  atomic_bool failed;
} Reading;

static void read_stretch(void *context, size_t index) {
  Reading *reading = context;
  size_t at = index * HUGE_PAGE_SIZE, size = MIN(HUGE_PAGE_SIZE, reading->size - at);
  if (pread(reading->descriptor, reading->data + at, size, (off_t)at) != (ssize_t)size)
    reading->failed = true;
}

// A private mapping would cost more, in a fault for each page that is written to.
static uint8_t *read_all(Arena *arena, int descriptor, size_t size, uint64_t threads) {
  Reading reading = {descriptor, arena_alloc(arena, size), size, false};
  size_t count = (size + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE;
  run_parallel(threads_for(threads, count), count, read_stretch, &reading);
  return reading.failed ? NULL : reading.data;
}

bool draft_open(Arena *arena, const char *path, uint64_t threads, Draft *draft) {
  struct stat status;
  if (stat(path, &status) || !S_ISREG(status.st_mode)) return false;
  int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  bool is_writable = descriptor >= 0;
  if (!is_writable) descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  bool is_locked = !flock(descriptor, LOCK_EX);
  uint8_t *data = fstat(descriptor, &status)
                      ? NULL
                      : read_all(arena, descriptor, (size_t)status.st_size, threads);
  if (!data) {
    close(descriptor);
    return false;
  }
  struct rlimit limit;
  bool is_allowed = !getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)status.st_size <= limit.rlim_cur;
  *draft = (Draft){data, (size_t)status.st_size, descriptor,
                   is_writable && is_locked && is_allowed && status.st_nlink == 1};
  return true;
}

bool draft_write_back(const Draft *draft, size_t offset, size_t size) {
  return pwrite(draft->descriptor, draft->data + offset, size, (off_t)offset) == (ssize_t)size;
}

void draft_close(Draft *draft) {
  if (!draft->data) return;
  close(draft->descriptor);
  *draft = (Draft){0};
}

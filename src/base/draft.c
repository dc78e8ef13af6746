#include "base/draft.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool draft_open(Arena *arena, const char *path, Draft *draft) {
  struct stat status;
  if (stat(path, &status) || !S_ISREG(status.st_mode)) return false;
  int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  bool is_writable = descriptor >= 0;
  if (!is_writable) descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  bool is_locked = !flock(descriptor, LOCK_EX);
  // A private mapping would cost more, in a fault for each page that is written to.
  uint8_t *data = fstat(descriptor, &status) ? NULL : arena_alloc(arena, (size_t)status.st_size);
  if (!data || read(descriptor, data, (size_t)status.st_size) != status.st_size) {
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

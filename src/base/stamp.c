#include "base/stamp.h"

#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/map.h"

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND, LONGEST_TICK = 20 * MILLISECOND };

static int64_t nanoseconds(struct timespec time) {
  return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec);
}

static uint64_t stamp_of(const struct stat *status) {
  int64_t facts[] = {(int64_t)status->st_ino, status->st_size, nanoseconds(status->st_mtim),
                     nanoseconds(status->st_ctim)};
  return S_ISREG(status->st_mode) ? hash_bytes(facts, sizeof facts, 0) | 1 : 0;
}

uint64_t file_stamp(const char *path) {
  struct stat status;
  return stat(path, &status) ? 0 : stamp_of(&status);
}

int64_t file_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return nanoseconds(now);
}

uint64_t file_stamp_for(Arena *arena, const char *path, Bytes contents, int64_t since) {
  struct stat status;
  if (stat(path, &status) || !S_ISREG(status.st_mode)) return 0;
  // A file system that counts no fractions may count in steps of two seconds.
  int64_t changed = nanoseconds(status.st_ctim) + (status.st_ctim.tv_nsec ? 0 : 2LL * SECOND);
  if (changed < since) return stamp_of(&status);
  while (file_clock() <= changed) {
    if (changed - file_clock() > LONGEST_TICK) return 0;
    nanosleep(&(struct timespec){.tv_nsec = MILLISECOND / 4}, NULL);
  }
  Bytes now;
  bool is_same = file_read(arena, path, &now) && now.size == contents.size &&
                 (!now.size || !memcmp(now.data, contents.data, now.size));
  return is_same ? stamp_of(&status) : 0;
}

uint64_t program_stamp(void) {
  struct stat status;
  if (stat("/proc/self/exe", &status)) return 0;
  return hash_bytes(&status.st_size, sizeof status.st_size, (uint64_t)nanoseconds(status.st_mtim));
}

// Stands in for file_read. A fuzzed script or archive can name any path, so only the current folder
// is served; and from the heap, where AddressSanitizer sees a read past the end.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "fuzz.h"

static Bytes fuzzed;

void serve_as_fuzzed(Bytes bytes) { fuzzed = bytes; }

bool read_served_file(Arena *arena, const char *path, Bytes *contents) __asm__("__wrap_file_read");
bool read_served_file(Arena *arena, const char *path, Bytes *contents) {
  if (!strcmp(path, FUZZED_NAME)) {
    *contents = (Bytes){arena_copy(arena, fuzzed.data, fuzzed.size), fuzzed.size};
    return true;
  }
  errno = ENOENT;
  FILE *file = strchr(path, '/') || !file_exists(path) ? NULL : fopen(path, "rb");
  if (!file) return false;
  size_t size = fseek(file, 0, SEEK_END) ? 0 : (size_t)ftell(file);
  rewind(file);
  uint8_t *data = arena_alloc(arena, size);
  *contents = (Bytes){data, fread(data, 1, size, file)};
  return !fclose(file);
}

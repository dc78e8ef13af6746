#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/mapping.h"
#include "base/pages.h"
#include "base/parallel.h"

// Copying a smaller file costs less than mapping it, and a process has only so many mappings.
enum { SMALLEST_MAPPED = 64 << 10 };
// A pipe or a device may never end.
enum { MAX_STREAM_SIZE = 64 << 20 };

static bool close_after(int descriptor, bool succeeded) {
  int cause = errno;
  if (close(descriptor) && succeeded) return false;
  errno = cause;
  return succeeded;
}

static bool read_stream(Arena *arena, int descriptor, Bytes *contents) {
  Buffer buffer = {.arena = arena};
  uint8_t chunk[4096];
  ssize_t size;
  while ((size = read(descriptor, chunk, sizeof chunk)) > 0 && buffer.size < MAX_STREAM_SIZE)
    put_bytes(&buffer, chunk, (size_t)size);
  if (size > 0) errno = EFBIG;
  buffer_text(&buffer);
  *contents = buffer_bytes(&buffer);
  return size == 0;
}

static bool read_whole(Arena *arena, int descriptor, size_t size, Bytes *contents) {
  uint8_t *data = arena_alloc(arena, size);
  ssize_t part = 1;
  *contents = (Bytes){data, 0};
  while (contents->size < size &&
         (part = read(descriptor, data + contents->size, size - contents->size)) > 0)
    contents->size += (size_t)part;
  return part >= 0;
}

bool file_read(Arena *arena, const char *path, Bytes *contents) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct stat status;
  if (fstat(descriptor, &status)) return close_after(descriptor, false);
  if (!S_ISREG(status.st_mode) || !status.st_size)
    return close_after(descriptor, read_stream(arena, descriptor, contents));
  if (status.st_size < SMALLEST_MAPPED)
    return close_after(descriptor, read_whole(arena, descriptor, (size_t)status.st_size, contents));
  if (status.st_size >= HUGE_PAGE_SIZE) pages_expect_many();
  contents->size = (size_t)status.st_size;
  contents->data = mapping_open(descriptor, path, &status);
  return close_after(descriptor, contents->data != NULL);
}

typedef struct ReadAhead {
  const char *const *paths;
  Bytes *contents;
} ReadAhead;

static void find_size(void *context, size_t index) {
  const ReadAhead *ahead = context;
  struct stat status;
  if (!stat(ahead->paths[index], &status) && S_ISREG(status.st_mode) &&
      status.st_size < SMALLEST_MAPPED)
    ahead->contents[index].size = (size_t)status.st_size;
}

// Reads a file, and asks for one byte more than its size, to notice a file that has grown.
static void fill(void *context, size_t index) {
  const ReadAhead *ahead = context;
  Bytes *contents = &ahead->contents[index];
  int descriptor = contents->size ? open(ahead->paths[index], O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0 ||
      !close_after(descriptor, read(descriptor, (void *)contents->data, contents->size + 1) ==
                                   (ssize_t)contents->size))
    *contents = (Bytes){0};
}

static size_t room_for(Bytes contents) { return align_up(contents.size + 1, 8); }

void files_read_ahead(Arena *arena, size_t threads, const char *const *paths, size_t count,
                      Bytes *contents) {
  ReadAhead ahead = {paths, memset(contents, 0, count * sizeof *contents)};
  run_parallel(threads, count, find_size, &ahead);
  // The room is allocated as one block, so that its pages are first touched by the threads.
  size_t total = 0;
  for (size_t i = 0; i < count; i++) total += room_for(contents[i]);
  const uint8_t *next = arena_alloc(arena, total);
  for (size_t i = 0; i < count; next += room_for(contents[i++]))
    if (contents[i].size) contents[i].data = next;
  run_parallel(threads, count, fill, &ahead);
}

static bool write_and_close(int descriptor, Bytes contents) {
  if (descriptor < 0) return false;
  for (size_t done = 0; done < contents.size;) {
    ssize_t size = write(descriptor, contents.data + done, contents.size - done);
    if (size < 0) return close_after(descriptor, false);
    done += (size_t)size;
  }
  return close_after(descriptor, true);
}

// /dev/stdout is a link to whatever the output is redirected to, and must never be replaced.
static int stream_behind(const char *path) {
  struct stat named, open;
  if (lstat(path, &named) || !S_ISLNK(named.st_mode) || stat(path, &named)) return -1;
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
    if (!fstat(stream, &open) && open.st_dev == named.st_dev && open.st_ino == named.st_ino)
      return stream;
  return -1;
}

// Renaming over a file would make ext4 start writing to the disk first; an exchange does not.
static bool replace(const char *path, const char *by) {
  if (renameat2(AT_FDCWD, by, AT_FDCWD, path, RENAME_EXCHANGE)) return !rename(by, path);
  unlink(by);
  return true;
}

bool file_write(Arena *arena, const char *path, Bytes contents, bool executable) {
  int stream = stream_behind(path);
  if (stream >= 0) return !fflush(NULL) && write_and_close(dup(stream), contents);
  struct stat status;
  if (!stat(path, &status) && !S_ISREG(status.st_mode))
    return write_and_close(open(path, O_WRONLY | O_CLOEXEC), contents);
  const char *temporary =
      path_beside(arena, path, arena_format(arena, ".whittle-%ld.tmp", (long)getpid()));
  unlink(temporary);
  int descriptor =
      open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, executable ? 0777 : 0666);
  if (write_and_close(descriptor, contents) && replace(path, temporary)) return true;
  int cause = errno;
  unlink(temporary);
  errno = cause;
  return false;
}

void file_remove(const char *path) {
  struct stat status;
  if (!stat(path, &status) && S_ISREG(status.st_mode) && stream_behind(path) < 0) unlink(path);
}

bool file_exists(const char *path) {
  struct stat status;
  return !stat(path, &status) && !S_ISDIR(status.st_mode);
}

bool file_is_folder(const char *path) {
  struct stat status;
  return !stat(path, &status) && S_ISDIR(status.st_mode);
}

bool file_is_among(const char *path, const char *const *paths, size_t count) {
  struct stat wanted, other;
  if (!count || stat(path, &wanted)) return false;
  for (size_t i = 0; i < count; i++)
    if (!stat(paths[i], &other) && other.st_dev == wanted.st_dev && other.st_ino == wanted.st_ino)
      return true;
  return false;
}

bool files_are_same(const char *a, const char *b) { return file_is_among(a, &b, 1); }

const char *path_base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *path_beside(Arena *arena, const char *file, const char *name) {
  if (name[0] == '/') return name;
  return arena_format(arena, "%.*s%s", (int)(path_base_name(file) - file), file, name);
}

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"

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
  while ((size = read(descriptor, chunk, sizeof chunk)) > 0)
    put_bytes(&buffer, chunk, (size_t)size);
  buffer_text(&buffer);
  *contents = buffer_bytes(&buffer);
  return size == 0;
}

bool file_read(Arena *arena, const char *path, Bytes *contents) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct stat status;
  if (fstat(descriptor, &status)) return close_after(descriptor, false);
  if (!S_ISREG(status.st_mode) || !status.st_size)
    return close_after(descriptor, read_stream(arena, descriptor, contents));
  contents->size = (size_t)status.st_size;
  contents->data = mmap(NULL, contents->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  return close_after(descriptor, contents->data != MAP_FAILED);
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
  if (write_and_close(descriptor, contents) && !rename(temporary, path)) return true;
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

bool files_are_same(const char *a, const char *b) {
  struct stat first, second;
  return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

const char *path_base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *path_beside(Arena *arena, const char *file, const char *name) {
  if (name[0] == '/') return name;
  return arena_format(arena, "%.*s%s", (int)(path_base_name(file) - file), file, name);
}

#include "base/mapping.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct Mapping {
  struct Mapping *older;
  const uint8_t *data;
  struct stat status;
  char path[];
} Mapping;

// Like the mappings, this belongs to the process: a signal handler gets no context.
static Mapping *newest;

static void say(const char *text) {
  if (write(STDERR_FILENO, text, strlen(text)) < 0) _exit(1);
}

// For any other address the handler returns, and the repeated fault takes the default action.
static void explain_fault(int signal, siginfo_t *fault, void *context) {
  (void)signal, (void)context;
  for (const Mapping *mapping = newest; mapping; mapping = mapping->older) {
    if ((uintptr_t)fault->si_addr - (uintptr_t)mapping->data >= (size_t)mapping->status.st_size)
      continue;
    say("ld.whittle: error: ");
    say(mapping->path);
    say(" changed during the link\n");
    _exit(1);
  }
}

const uint8_t *mapping_open(int descriptor, const char *path, const struct stat *status) {
  const uint8_t *data = mmap(NULL, (size_t)status->st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  size_t path_size = strlen(path) + 1;
  Mapping *mapping = data == MAP_FAILED ? NULL : malloc(sizeof *mapping + path_size);
  if (!mapping) return NULL;
  struct sigaction action = {.sa_sigaction = explain_fault, .sa_flags = SA_SIGINFO | SA_RESETHAND};
  if (!newest) sigaction(SIGBUS, &action, NULL);
  *mapping = (Mapping){newest, data, *status};
  memcpy(mapping->path, path, path_size);
  newest = mapping;
  return data;
}

const char *mapping_changed(void) {
  for (const Mapping *mapping = newest; mapping; mapping = mapping->older) {
    const struct stat *then = &mapping->status;
    struct stat now;
    // A file that was removed, or replaced by another, keeps its bytes for us.
    if (stat(mapping->path, &now) || now.st_dev != then->st_dev || now.st_ino != then->st_ino)
      continue;
    if (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != then->st_mtim.tv_nsec)
      return mapping->path;
  }
  return NULL;
}

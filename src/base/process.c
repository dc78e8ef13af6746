#include "base/process.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

bool stream_takes_color(FILE *stream) {
  const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
  if ((refusal && *refusal) || (terminal && !strcmp(terminal, "dumb"))) return false;
  return isatty(fileno(stream));
}

bool file_can_be_reread(const char *path) {
  struct stat status;
  return !stat(path, &status) && S_ISREG(status.st_mode);
}

size_t processor_count(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (size_t)CPU_COUNT(&allowed);
}

void process_replace(const char *program, char **argv) { execvp(program, argv); }

// The child leaves by _exit, so that output which was buffered before the copy is not written
// twice.
static _Noreturn void serve(Arena *arena, int channel, SnapshotTask *task, void *context) {
  int nowhere = open("/dev/null", O_RDWR);
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
    if (stream != channel && dup2(nowhere, stream) < 0) _exit(1);
  char signal;
  if (read(channel, &signal, 1) != 1) _exit(0);
  Buffer answer = {.arena = arena};
  task(context, &answer);
  uint64_t size = answer.size;
  put_bytes(&answer, &size, sizeof size); // shows that the answer is whole
  _exit(send(channel, answer.data, answer.size, MSG_NOSIGNAL) < 0);
}

Snapshot snapshot_take(Arena *arena, SnapshotTask *task, void *context) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return (Snapshot){0};
  pid_t process = fork();
  if (process <= 0) close(ends[0]);
  if (!process) serve(arena, ends[1], task, context);
  close(ends[1]);
  return process < 0 ? (Snapshot){0} : (Snapshot){process, ends[0]};
}

void snapshot_wake(const Snapshot *snapshot) {
  if (snapshot->process) send(snapshot->channel, "", 1, MSG_NOSIGNAL);
}

Bytes snapshot_answer(Arena *arena, const Snapshot *snapshot) {
  if (!snapshot->process) return (Bytes){0};
  Buffer answer = {.arena = arena};
  uint8_t chunk[4096];
  for (ssize_t size; (size = read(snapshot->channel, chunk, sizeof chunk)) > 0;)
    put_bytes(&answer, chunk, (size_t)size);
  close(snapshot->channel);
  waitpid((pid_t)snapshot->process, NULL, 0);
  uint64_t size;
  if (answer.size < sizeof size) return (Bytes){0};
  answer.size -= sizeof size;
  memcpy(&size, answer.data + answer.size, sizeof size);
  return size == answer.size ? buffer_bytes(&answer) : (Bytes){0};
}

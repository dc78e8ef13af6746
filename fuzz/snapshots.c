// A snapshot that is never woken ends with the linker's process. The fuzzer runs thousands of
// links in one, and would fill the machine's memory with them.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "base/vec.h"
#include "fuzz.h"

static VEC(Snapshot) taken;

Snapshot take_snapshot(Arena *arena, SnapshotTask *task,
                       void *context) __asm__("__real_snapshot_take");
Snapshot take_listed_snapshot(Arena *arena, SnapshotTask *task,
                              void *context) __asm__("__wrap_snapshot_take");
Snapshot take_listed_snapshot(Arena *arena, SnapshotTask *task, void *context) {
  Snapshot snapshot = take_snapshot(arena, task, context);
  if (snapshot.process) VEC_PUSH(arena, taken, snapshot);
  return snapshot;
}

void end_snapshots(void) {
  FOR_EACH (Snapshot snapshot, taken) {
    pid_t process = (pid_t)snapshot.process, ended = waitpid(process, NULL, WNOHANG);
    if (ended < 0) continue; // the link has had its answer
    if (!ended && !kill(process, SIGKILL)) waitpid(process, NULL, 0);
    close(snapshot.channel);
  }
  memset(&taken, 0, sizeof taken);
}

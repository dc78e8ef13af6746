// The terminal, and copies of this process.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

// Whether the stream is a terminal, and the environment has nothing against colour.
bool stream_takes_color(FILE *stream);
// Whether a second reading would give the same bytes, which a pipe does not.
bool file_can_be_reread(const char *path);

size_t processor_count(void);
// Replaces this process with a program from PATH. If it returns, errno says why.
void process_replace(const char *program, char **argv);

// A copy of this process as it was at one moment, asleep until it is woken. Nothing that it does
// reaches this process or its streams, except its answer. One that is never woken ends with this
// process.
typedef struct Snapshot {
  long process; // zero if it could not be taken
  int channel;
} Snapshot;

typedef void SnapshotTask(void *context, Buffer *answer);

Snapshot snapshot_take(Arena *arena, SnapshotTask *task, void *context);
// Starts the task and returns at once.
void snapshot_wake(const Snapshot *snapshot);
// Waits for the task to end. The answer is empty unless the task returned.
Bytes snapshot_answer(Arena *arena, const Snapshot *snapshot);

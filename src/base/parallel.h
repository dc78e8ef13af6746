// Independent tasks on several threads.
#pragma once

#include <stdint.h>

#include "base/arena.h"

// A task must not report, use the link's arena, start tasks, or write to anything that another
// task uses.
typedef void ParallelTask(void *context, size_t index);

// How many threads to use for work that repays `useful` of them. A limit of zero means one for
// each processor.
size_t threads_for(uint64_t limit, size_t useful);
// Runs the task once for each index below `count`, in no set order, and waits for all.
// `threads` counts the caller's.
void run_parallel(size_t threads, size_t count, ParallelTask *task, void *context);

enum { MAX_THREADS = 32 };

// One thread's own.
typedef struct Worker {
  Arena *arena;
  void *state;   // NULL at first
  size_t number; // below MAX_THREADS
  Arena scratch; // emptied after each task
} Worker;

typedef void WorkerTask(void *context, size_t index, Worker *worker);

// The same for tasks that need memory. What they allocate belongs to the arena afterwards.
void run_workers(Arena *arena, size_t threads, size_t count, WorkerTask *task, void *context);

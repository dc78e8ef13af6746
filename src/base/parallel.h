// Independent tasks on several threads.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A task must not report, use the link's arena, or write to anything that another task uses.
typedef void ParallelTask(void *context, size_t index);

// How many threads to use for work that repays `useful` of them. A limit of zero means one for
// each processor.
size_t threads_for(uint64_t limit, size_t useful);
// Runs the task once for each index below `count`, in no set order, and waits for all.
// `threads` counts the caller's.
void run_parallel(size_t threads, size_t count, ParallelTask *task, void *context);

// Independent tasks on several threads.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A task must not report, use the link's arena, or write to anything that another task uses.
typedef void ParallelTask(void *context, size_t index);

// Runs the task once for each index below `count`, in no set order, and waits for all.
// `threads` counts the caller's; zero means one for each processor.
void run_parallel(uint64_t threads, size_t count, ParallelTask *task, void *context);

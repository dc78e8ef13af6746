// The time and memory that each pass takes, for --stats.
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

typedef struct Usage {
  const char *pass;
  double elapsed, processor; // milliseconds
  double memory;             // MiB by which the peak rose
} Usage;

typedef struct Stats {
  Arena *arena;
  Usage last; // the clocks and the peak when the latest pass ended
  VEC(Usage) passes;
} Stats;

// What the process has used so far is charged to a first pass.
Stats *stats_start(Arena *arena);
// Charges what was used since the previous call to this pass, which may run many times.
// Without stats it does nothing.
void stats_end_pass(Stats *stats, const char *pass);
void stats_put(const Stats *stats, Buffer *out);

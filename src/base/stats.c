#include "base/stats.h"

#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"

static double milliseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// getrusage would give the compiler driver's peak, if that was higher.
static double peak_memory(void) {
  Arena scratch = {0};
  Bytes status;
  const char *line = file_read(&scratch, "/proc/self/status", &status)
                         ? strstr((const char *)status.data, "VmHWM:")
                         : NULL;
  double kibibytes = line ? strtod(line + strlen("VmHWM:"), NULL) : 0;
  arena_release(&scratch);
  return kibibytes / 1024;
}

Stats *stats_start(Arena *arena) {
  Stats *stats = NEW(arena, Stats);
  stats->arena = arena;
  stats->last.elapsed = milliseconds(CLOCK_MONOTONIC) - milliseconds(CLOCK_PROCESS_CPUTIME_ID);
  stats_end_pass(stats, "start, read options");
  return stats;
}

static Usage *usage_of(Stats *stats, const char *pass) {
  FOR_EACH_REF (Usage *usage, stats->passes)
    if (text_equal(usage->pass, pass)) return usage;
  VEC_PUSH(stats->arena, stats->passes, (Usage){.pass = pass});
  return &VEC_LAST(stats->passes);
}

void stats_end_pass(Stats *stats, const char *pass) {
  if (!stats) return;
  Usage now = {NULL, milliseconds(CLOCK_MONOTONIC), milliseconds(CLOCK_PROCESS_CPUTIME_ID),
               peak_memory()};
  now.memory = MAX(now.memory, stats->last.memory); // the kernel's count is approximate
  Usage *usage = usage_of(stats, pass);
  usage->elapsed += now.elapsed - stats->last.elapsed;
  usage->processor += now.processor - stats->last.processor;
  usage->memory += now.memory - stats->last.memory;
  stats->last = now;
}

static void put_row(Buffer *out, Usage usage) {
  put_format(out, "%-28s%12.2f%14.2f%12.1f\n", usage.pass, usage.elapsed, usage.processor,
             usage.memory);
}

void stats_put(const Stats *stats, Buffer *out) {
  put_format(out, "%-28s%12s%14s%12s\n", "pass", "elapsed ms", "processor ms", "added MiB");
  Usage total = {"total", 0, stats->last.processor, stats->last.memory};
  FOR_EACH (Usage usage, stats->passes) {
    put_row(out, usage);
    total.elapsed += usage.elapsed;
  }
  put_row(out, total);
}

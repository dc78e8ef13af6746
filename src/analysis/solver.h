// Runs a backward analysis over all functions, on threads, until nothing changes.
//
// Its sets must only grow. The answer is then the same in whatever order the steps run.
#pragma once

#include <stdatomic.h>

#include "analysis/analysis.h"
#include "base/pages.h"
#include "base/sort.h"

typedef struct Solver Solver;

// Brings one function up to date. True if that changed a set which other functions read.
typedef bool Step(Solver *solver, Function *function);

// The indexes of the functions that call one, jump to it or run on into it.
typedef struct Callers {
  uint32_t *items;
  size_t count;
} Callers;

struct Solver {
  const Program *program;
  Arena arena;
  void *context;
  Callers *callers;        // by function index
  uint32_t *ranks;         // likewise
  atomic_bool *is_pending; // likewise
  Ranked *pending, *running;
  size_t running_count;
  Step *step;
  _Alignas(CACHE_LINE) atomic_size_t pending_count, taken;
};

// Marks each instruction that another function goes to as a boundary.
void solver_open(Solver *solver, const Program *program, void *context);
bool solver_schedule(Solver *solver, uint32_t function); // false if it was waiting already
void solver_schedule_all(Solver *solver);
void solver_run(Solver *solver, Step *step);
void solver_close(Solver *solver);

// These two are for sets that another thread may be writing or reading.
static inline Registers shared_set(const Registers *set) {
  return __atomic_load_n(set, __ATOMIC_RELAXED);
}
// Returns whether any register was new.
static inline bool add_to_shared_set(Registers *set, Registers added) {
  return added & ~shared_set(set) && added & ~__atomic_fetch_or(set, added, __ATOMIC_SEQ_CST);
}

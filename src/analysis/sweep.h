// Solves one function for a backward analysis whose sets are kept in Insn.live.
//
// A sweep goes from the last instruction to the first, so one is enough unless a jump leads back.
// Such a jump reads its target's set before the sweep gets there. The sweep is repeated only if one
// of the sets that were read in that way has changed since.
#pragma once

#include "analysis/solver.h"
#include "analysis/spread.h"

// Each of these gives the set before an instruction.
typedef struct TransferFunctions {
  // This quick one is for an instruction that goes on to the next, or jumps within its function.
  Registers (*plain)(const Solver *solver, const Insn *insn, Registers after, Registers at_target);
  Registers (*any)(Solver *solver, const Insn *insn);
} TransferFunctions;

// The jumps of one sweep that lead back to what it has yet to visit, and the sets that they took.
enum { MAX_LOOPS = 256 };
typedef struct Loops {
  size_t count;
  const Insn *heads[MAX_LOOPS];
  Registers seen[MAX_LOOPS];
} Loops;

static inline void note_loop(Loops *loops, const Insn *jump) {
  if (!function_holds(jump->function, jump->target) || jump->target > jump) return;
  if (loops->count < MAX_LOOPS) {
    loops->heads[loops->count] = jump->target;
    loops->seen[loops->count] = jump->target->live;
  }
  loops->count++;
}

// Whether a sweep that changed something has to be repeated.
static inline bool loops_are_stale(const Loops *loops) {
  for (size_t i = 0; i < loops->count; i++)
    if (i == MAX_LOOPS || loops->seen[i] != loops->heads[i]->live) return true;
  return false;
}

typedef struct Spreading {
  Solver *solver;
  TransferFunctions transfer;
  bool is_visible;
} Spreading;

static inline bool spread_to(void *context, Insn *insn) {
  Spreading *spreading = context;
  Registers set = spreading->transfer.any(spreading->solver, insn) | insn->live;
  if (set == insn->live) return false;
  __atomic_store_n(&insn->live, set, __ATOMIC_RELAXED);
  spreading->is_visible |= insn->place.is_boundary;
  return true;
}

// This is the body of a Step. It is inlined so that the transfer functions are too.
static inline __attribute__((always_inline)) bool solver_sweep(Solver *solver, Function *function,
                                                               TransferFunctions transfer) {
  bool is_visible = false;
  for (size_t sweeps = 0, is_stale = true; is_stale; sweeps++) {
    if (sweeps >= USUAL_SWEEPS) {
      Spreading spreading = {solver, transfer, is_visible};
      spread_backwards(function, spread_to, &spreading);
      is_visible = spreading.is_visible;
    }
    Loops loops;
    loops.count = 0;
    Registers set = 0, at_cases = function->live_at_cases;
    bool precedes_instruction = false, changed = false;
    for (Insn *insn = function->last, *first = function->first; insn-- > first;) {
      if (precedes_instruction && insn->flow == FLOW_NEXT) {
        set = transfer.plain(solver, insn, set, 0);
      } else if (precedes_instruction && is_local_jump(insn)) {
        note_loop(&loops, insn);
        set = transfer.plain(solver, insn, insn->effects.is_conditional ? set : 0,
                             insn->target->live);
      } else {
        note_loop(&loops, insn);
        set = transfer.any(solver, insn);
        precedes_instruction = is_instruction(insn);
      }
      set |= insn->live;
      if (insn->place.is_entered) function->live_at_cases |= set;
      if (set == insn->live) continue;
      __atomic_store_n(&insn->live, set, __ATOMIC_RELAXED);
      changed = true;
      is_visible |= insn->place.is_boundary;
    }
    is_stale = at_cases != function->live_at_cases || (changed && loops_are_stale(&loops));
  }
  return is_visible;
}

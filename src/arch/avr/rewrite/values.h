// Runs straight-line code on symbolic values, to tell whether two versions of it do the same.
//
// A value is a hash of how it was computed, so equal values are equal at run time. Of an Operation,
// only moves, constants and pointer arithmetic are understood. Any other instruction mixes its
// encoding with what it reads. Memory is not followed: a load gives the hash of all effects so far.
//
// For example, `ld r24, X+` and `ldd r24, Z+0` give r24 the same value if X and Z were equal.
#pragma once

#include "arch/avr/rewrite/rewriter.h"

enum { VALUE_COUNT = 40 }; // the registers and the flags

typedef struct Values {
  uint64_t of[VALUE_COUNT]; // a constant stands for itself
  uint64_t effects;         // every access and every condition so far, in order
} Values;

// Nothing is known, except perhaps that r1 is zero.
Values values_unknown(bool has_zero);
// The instruction has to be straight. A deleted one does nothing.
void values_run(Values *values, const Insn *insn);
Registers values_differing(const Values *a, const Values *b);
// Whether it can be run, and nothing but a branch within the function leaves the line there.
bool is_straight(const Insn *insn);

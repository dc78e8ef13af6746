// Runs straight-line code on symbolic values, to tell whether two versions of it do the same.
//
// A value is a hash of how it was computed, so equal values are equal at run time. Only moves,
// constants and pointer arithmetic are understood; any other instruction mixes what it reads.
#pragma once

#include "arch/avr/rewrite/rewriter.h"

enum { VALUE_COUNT = 40 }; // the registers and the flags

typedef struct Values {
  uint64_t of[VALUE_COUNT]; // a constant stands for itself
  uint64_t effects;         // every access and every condition so far, in order
} Values;

// A load or store through X, Y or Z.
typedef struct Access {
  uint8_t pointer, displacement;
  int8_t step; // what it adds to the pointer: before the access if negative, else after it
} Access;

bool avr_read_access(uint16_t word, Access *access);
// What adiw or sbiw adds, or zero for any other instruction.
int avr_pair_addend(uint16_t word);

// Nothing is known, except perhaps that r1 is zero.
Values values_unknown(bool has_zero);
// Passes over a deleted instruction.
void values_run(Values *values, const Insn *insn);
Registers values_differing(const Values *a, const Values *b);
// Whether it can be run, and nothing but a branch within the function leaves the line there.
bool is_straight(const Insn *insn);

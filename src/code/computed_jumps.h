// Finds the jumps and calls to addresses that a program works out.
#pragma once

#include "code/code.h"

typedef struct Tracer {
  // The address that an instruction puts in a register, or NULL.
  const Reloc *(*address_in)(const Insn *insn);
  // Whether it passes an address on as it is.
  bool (*only_copies)(const Insn *insn);
} Tracer;

// Whether the jump's target, in these registers, was lately computed rather than loaded. If so, it
// may be anywhere in the code whose address went into it, which is then left alone.
bool freeze_if_computed(const Program *program, const Insn *jump, Registers target, Tracer tracer);

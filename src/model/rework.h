// What became of a section's registers and order of instructions, for the debug tables.
#pragma once

#include "base/vec.h"
#include "model/registers.h"

// Before each instruction that starts in the input range [start, end), the value that the input
// has in `from` is in `to`, or is lost if that is NO_REGISTER. These are DWARF's numbers too.
typedef struct Renaming {
  uint32_t start, end;
  uint8_t from, to;
} Renaming;

// Saves and restores were reordered, so the frame rules at offsets in (start, end] apply at `to`.
typedef struct RuleShift {
  uint32_t start, end, to;
} RuleShift;

typedef struct Rework {
  VEC(RuleShift) rule_shifts; // by `start`
  VEC(Renaming) renamings;    // by `from`, then by `start`; those of one register do not overlap
} Rework;

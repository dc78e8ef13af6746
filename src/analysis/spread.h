// Speeds up a backward analysis of a function whose jumps lead back so often that sweeps are slow.
#pragma once

#include "code/code.h"

// A sweep carries news along only one jump back. Compiled code seldom needs more than a few.
enum { USUAL_SWEEPS = 8 };

// Works out the set before an instruction from those after it. True if it grew.
typedef bool UpdateSet(void *context, Insn *insn);

// Follows each change to the instructions that lead to it, other than through a table of cases. A
// sweep must come after it, to see that nothing is left.
void spread_backwards(const Function *function, UpdateSet *update, void *context);

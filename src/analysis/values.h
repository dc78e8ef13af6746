// The value analysis: what each register and stack slot holds before each instruction.
#pragma once

#include "analysis/machine.h"

// Needs find_entries to have run. It costs one cheap pass over the program.
const ValueAnalysis *values_open(Arena *arena, const Program *program);

// The machine is in the state before the instruction. Neither outlives the call.
typedef void ValueVisitor(void *context, const Machine *machine, const Execution *execution);

// Analyses one function, and then shows each of its instructions once, in the order of their
// addresses. It may run on any thread. Returns the references that CODE_ORIGINS stand for, which
// are all that it leaves in the arena.
//
// With less than ALL_ORIGINS as the `focus`, it is much faster. Other origins are then incomplete,
// and only values that come from those, and addresses in the frame, stay known beyond their block.
// An instruction that has nothing to do with them may not be shown.
ReferenceList values_visit(const ValueAnalysis *analysis, Arena *arena, const Function *function,
                           Origins focus, ValueVisitor *visit, void *context);

// The two checks of a routine. Either may run on any thread, with that thread's evaluator.
#pragma once

#include "rewrite/verify/symbolic.h"

// values.c: whether the revised routine computes what the original does.
Fault check_values(Evaluator *evaluator, Arena *scratch, const Routine *routine);
// paths.c: whether the image holds the revised routine.
Fault check_paths(Evaluator *evaluator, Arena *scratch, const Routine *routine);

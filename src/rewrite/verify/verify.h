// --verify: compares the finished image with the code as it was.
#pragma once

#include "analysis/analysis.h"

void remember_original(Program *program);
// Or a later call to the same function would be taken for it. That it may go is still checked.
void expect_no_call(const Program *program, const Insn *call);
void verify_folds(const Program *program); // folds.c

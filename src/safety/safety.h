// What may not change, and why.
#pragma once

#include "analysis/analysis.h"

void freeze_unproven(Program *program); // freeze.c
void protect_loops(Program *program);   // freeze.c

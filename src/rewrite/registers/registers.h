// The pass that gives instructions other registers and another order. See rework.c.
#pragma once

#include "analysis/analysis.h"

void rework_functions(Program *program);

// --dump-values: prints what the value analysis finds, on standard output.
#pragma once

#include "code/code.h"

void dump_values(Program *program);

// --dump-after: prints the decoded program, as shared code sees it, on standard output.
#pragma once

#include "code/code.h"

void dump_program(const Program *program, const char *pass);

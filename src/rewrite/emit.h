// Turns the rewritten instructions into edits of their sections.
#pragma once

#include "analysis/analysis.h"

void emit_program(Program *program);
// No pass follows, so the instructions may go.
void finish_program(Program *program);

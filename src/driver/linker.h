// The linker as a function.
#pragma once

#include "model/link.h"

// Runs one link from its command line, and returns the exit status. The caller releases the arena.
int run_linker(Arena *arena, FILE *messages, int argc, char **argv);

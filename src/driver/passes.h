#pragma once

#include "model/link.h"

// Runs one link from its command line, and returns the exit status. The caller releases the arena.
int run_linker(Arena *arena, FILE *messages, int argc, char **argv);

// The two stages that a trial link repeats. The second ends with a checked layout, and must write
// no file.
void load_link(Link *link);
void arrange_image(Link *link);

// One whole link, from parsed arguments to the written files.
void run_passes(Link *link);
const char *output_path(const Link *link);

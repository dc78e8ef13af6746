#pragma once

#include "driver/option_match.h"
#include "model/link.h"

// Fills link->options and link->script, and parses the scripts of -T. A bad option is fatal.
// Returns false if nothing is left to do, as after --help.
bool parse_arguments(Link *link, int argc, char **argv);
// Reads the arguments once more, those of response files and of the environment too.
ArgumentList all_arguments(const Link *link);
const char *output_path(const Link *link);

#pragma once

#include "model/link.h"

// Fills link->options and link->script, and parses the scripts of -T. A bad option is fatal.
// Returns false if nothing is left to do, as after --help.
bool parse_arguments(Link *link, int argc, char **argv);

// The rules of --remap-inputs, which the script applies to each input that is named after them.
#pragma once

#include "model/link.h"

// False unless the rule is GLOB=FILE.
bool add_remapping(Link *link, const char *rule);
// A line holds a glob and a file, with `=` or blanks between them. `#` starts a comment.
void read_remappings(Link *link, const char *path);

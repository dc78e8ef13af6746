#pragma once

#include "model/link.h"

// NULL if no target links such files.
typedef const Target *TargetChooser(const ElfHeader *header);

// Loads the inputs in the script's order and resolves their symbols. Unless link->target is set,
// the first object decides it. Adds the default script if that is wanted.
void load_inputs(Link *link, TargetChooser *choose_target);

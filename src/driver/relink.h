// Chooses between an update of the previous output and a full link.
#pragma once

#include "model/link.h"

// The arguments are parsed. Without the incremental options, this only runs the passes.
void link_or_update(Link *link);

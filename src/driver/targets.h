#pragma once

#include "model/link.h"

// The target of -m, or NULL without that option. An unknown name is fatal.
const Target *target_for_emulation(Link *link);
const Target *target_for_object(const ElfHeader *header);
// Options and OUTPUT_ARCH that are meant for another architecture are fatal.
void check_choice_of_target(Link *link);

// Whether the order in which archive members are extracted can show in the program.
#pragma once

#include "model/file.h"

// The order can show if the stakes add up to more than one, over the members of archives that are
// searched together.
uint32_t stakes_in_order(const InputFile *member, const SectionList *sections, bool is_in_group);

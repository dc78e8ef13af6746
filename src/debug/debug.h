// Keeps debug information true after code has been dropped, folded, moved or changed.
#pragma once

#include "model/link.h"

// Adds the section that will describe the frames of shared code, for the script to place.
void debug_before_gc(Link *link);
// What a reference to dropped code or data reads as, in this debug section. Needs the final layout.
uint64_t debug_dead_marker(const Link *link, const Section *debug_section);
// Allocated sections have their final layout. Edits debug sections to suit it.
void debug_follow_edits(Link *link);

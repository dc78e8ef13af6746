// Where debug and unwind tables find a place of the input code in the final layout.
//
// Only a place inside replaced code needs a choice. The replacement runs as one step, so what
// describes the machine's state changes after it, while a breakpoint has to come before it.
#pragma once

#include "model/fields.h"

// The section whose edits and address serve for this one.
const Section *code_home(const Section *section);
// Whether the place's section was left out of the output.
bool place_is_dropped(InputPlace place);
// Whether nothing is left of the code in [place, place + length).
bool range_is_deleted(InputPlace place, uint64_t length);
// Whether edits have changed any distance within the section.
bool code_has_moved(const Section *section);
// Whether the tables' own relocations miss some of those changes.
bool code_outruns_relocations(const Link *link, const Section *section);

// These give addresses. A place without a section stays as it is.
uint64_t moved_start(InputPlace place);      // as a relocation would give
uint64_t moved_state(InputPlace place);      // inside a replacement, its end
uint64_t moved_breakpoint(InputPlace place); // inside a replacement, its start
uint64_t moved_end(InputPlace place);        // of a range
// The new length of a range that starts at moved_start.
uint64_t moved_length(InputPlace place, uint64_t length);

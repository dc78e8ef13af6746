// Where debug and unwind tables find a place of the input code in the final layout.
//
// Only a place inside replaced code needs a choice, since the replacement runs as one step:
//
// - Lines and scopes go to its start, so that a breakpoint stops before their code runs.
// - Variables' locations change at its last byte. A debugger sees the old ones when it stops at the
//   start. Just before a return address it sees the new ones if a callee returns there, and neither
//   if a body does.
// - Frame rules change at its end. A shared body's own rules lead back to the state at its start.
#pragma once

#include "model/fields.h"

// The section whose edits and address serve for this one.
static inline const Section *code_home(const Section *section) {
  while (section->replacement) section = section->replacement;
  return section;
}
// The called body that an edit stands for, or NULL.
const struct SharedCode *body_called_by(const Edit *edit);
// Whether the place's section was left out of the output.
bool place_is_dropped(InputPlace place);
// Whether nothing is left of the code in [place, place + length).
bool range_is_deleted(InputPlace place, uint64_t length);
// Whether this code has edits that the relocations of debug tables may not cover.
static inline bool code_outruns_relocations(const Link *link, const Section *section) {
  if (!section || (link->target->debug_follows_relaxation && !link->code_rewritten)) return false;
  const Section *home = code_home(section);
  return home->live && section_is_code(home) && home->edits.count;
}

typedef enum Inside { INSIDE_TO_START, INSIDE_TO_LAST_BYTE, INSIDE_TO_END } Inside;

// The addresses of a range's bounds. A place without a section stays as it is.
uint64_t moved_start(InputPlace place, Inside inside);
uint64_t moved_end(InputPlace place, Inside inside);
uint64_t moved_location_start(InputPlace place);
uint64_t moved_length(InputPlace place, uint64_t length);

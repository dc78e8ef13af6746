#include "model/moves.h"

const Section *code_home(const Section *section) {
  while (section->replacement) section = section->replacement;
  return section;
}

bool place_is_dropped(InputPlace place) {
  return place.section && !section_home_of(place.section, place.offset)->live;
}

bool range_is_deleted(InputPlace place, uint64_t length) {
  if (!place.section || !length) return false;
  for (uint64_t at = place.offset; at - place.offset < length;) {
    const Edit *edit = section_edit_at(code_home(place.section), at);
    if (!edit || edit->kind != EDIT_BYTES || edit->new_size) return false;
    at = (uint64_t)edit->offset + edit->old_size;
  }
  return true;
}

bool code_has_moved(const Section *section) {
  const Section *home = code_home(section);
  if (!home->live || !section_is_code(home)) return false;
  FOR_EACH_REF (const Edit *edit, home->edits)
    if (edit->new_size != edit->old_size) return true;
  return false;
}

bool code_outruns_relocations(const Link *link, const Section *section) {
  (void)link;
  return code_has_moved(section);
}

uint64_t moved_start(InputPlace place) {
  return place.section ? section_address_of(place.section, place.offset) : place.offset;
}

// The edit that has this place strictly inside it, or NULL.
static const Edit *edit_around(InputPlace place) {
  const Edit *edit = place.section ? section_edit_at(code_home(place.section), place.offset) : NULL;
  return edit && edit->offset != place.offset ? edit : NULL;
}

uint64_t moved_state(InputPlace place) {
  return edit_around(place) ? moved_end(place) : moved_start(place);
}

uint64_t moved_breakpoint(InputPlace place) {
  const Edit *edit = edit_around(place);
  return edit ? code_home(place.section)->address + edit->new_offset : moved_start(place);
}

uint64_t moved_end(InputPlace place) {
  if (!place.section) return place.offset;
  const Section *home = code_home(place.section);
  return home->address + section_map_end(home, place.offset);
}

uint64_t moved_length(InputPlace place, uint64_t length) {
  uint64_t start = moved_start(place), end = moved_end(place_plus(place, length));
  return MAX(start, end) - start;
}

#include "model/moves.h"

#include "model/shared_code.h"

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

const SharedCode *body_called_by(const Edit *edit) {
  const Symbol *symbol = edit ? edit->reloc.symbol : NULL;
  const SharedCode *shared = symbol && symbol->section ? symbol->section->shared : NULL;
  return shared && shared->is_called ? shared : NULL;
}

static bool is_within(const Edit *edit, uint64_t offset) {
  return edit && offset > edit->offset && offset - edit->offset < edit->old_size;
}

static uint64_t offset_within(const Edit *edit, Inside inside) {
  if (inside == INSIDE_TO_START || !edit->new_size) return edit->new_offset;
  return (uint64_t)edit->new_offset + edit->new_size - (inside == INSIDE_TO_LAST_BYTE);
}

uint64_t moved_start(InputPlace place, Inside inside) {
  if (!place.section) return place.offset;
  const Section *home = code_home(place.section);
  const Edit *edit = section_edit_before(home, place.offset + 1);
  return home->address + (is_within(edit, place.offset) ? offset_within(edit, inside)
                                                        : edit_map(edit, place.offset));
}

uint64_t moved_end(InputPlace place, Inside inside) {
  if (!place.section) return place.offset;
  const Section *home = code_home(place.section);
  const Edit *edit = section_edit_before(home, place.offset);
  return home->address + (is_within(edit, place.offset) ? offset_within(edit, inside)
                                                        : edit_map_end(edit, place.offset));
}

// While a body runs, a location that starts within it may not hold yet.
uint64_t moved_location_start(InputPlace place) {
  if (!place.section) return place.offset;
  const Section *home = code_home(place.section);
  const Edit *edit = section_edit_before(home, place.offset + 1);
  if (!is_within(edit, place.offset)) return home->address + edit_map(edit, place.offset);
  const SharedCode *called = body_called_by(edit);
  return home->address +
         offset_within(edit, called && !called->ends_in_call ? INSIDE_TO_END : INSIDE_TO_LAST_BYTE);
}

uint64_t moved_length(InputPlace place, uint64_t length) {
  uint64_t start = moved_start(place, INSIDE_TO_START);
  uint64_t end = moved_end(place_plus(place, length), INSIDE_TO_START);
  return MAX(start, end) - start;
}

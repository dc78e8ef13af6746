#include "model/moves.h"

#include "model/code.h"

const Section *code_home(const Section *section) {
  while (section->replacement) section = section->replacement;
  return section;
}

const SharedCode *shared_code_of(const Link *link, const Section *section) {
  size_t low = 0, high = section && section->copied_from ? link->shared_code.count : 0;
  while (low < high) {
    size_t middle = (low + high) / 2;
    const SharedCode *shared = link->shared_code.items[middle];
    if (shared->body == section) return shared;
    if (shared->body->id < section->id) low = middle + 1;
    else high = middle;
  }
  return NULL;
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

bool code_outruns_relocations(const Link *link, const Section *section) {
  if (link->target->debug_follows_relaxation && !link->code_rewritten) return false;
  const Section *home = section ? code_home(section) : NULL;
  return home && home->live && section_is_code(home) && home->edits.count;
}

const SharedCode *body_called_by(const Link *link, const Edit *edit) {
  const Symbol *symbol = edit ? edit->reloc.symbol : NULL;
  const SharedCode *shared = symbol ? shared_code_of(link, symbol->section) : NULL;
  return shared && shared->is_called ? shared : NULL;
}

static uint64_t moved(InputPlace place, Inside inside, bool is_end) {
  if (!place.section) return place.offset;
  const Section *home = code_home(place.section);
  const Edit *edit = section_edit_at(home, place.offset);
  if (!edit || edit->offset == place.offset)
    return home->address + (is_end ? section_map_end : section_map)(home, place.offset);
  uint64_t start = home->address + edit->new_offset;
  if (inside == INSIDE_TO_START || !edit->new_size) return start;
  return start + edit->new_size - (inside == INSIDE_TO_LAST_BYTE);
}

uint64_t moved_start(InputPlace place, Inside inside) { return moved(place, inside, false); }
uint64_t moved_end(InputPlace place, Inside inside) { return moved(place, inside, true); }

// While a body runs, a location that starts within it may not hold yet.
uint64_t moved_location_start(const Link *link, InputPlace place) {
  const SharedCode *called =
      place.section ? body_called_by(link, section_edit_at(code_home(place.section), place.offset))
                    : NULL;
  return moved_start(place, called && !called->ends_in_call ? INSIDE_TO_END : INSIDE_TO_LAST_BYTE);
}

uint64_t moved_length(InputPlace place, uint64_t length) {
  uint64_t start = moved_start(place, INSIDE_TO_START);
  uint64_t end = moved_end(place_plus(place, length), INSIDE_TO_START);
  return MAX(start, end) - start;
}

#include "base/text.h"
#include "model/link.h"

bool section_is_debug(const Section *section) {
  const char *name = section->name;
  return !section_is_allocated(section) &&
         (starts_with(name, ".debug") || starts_with(name, ".zdebug") ||
          starts_with(name, ".stab") || starts_with(name, ".line") ||
          starts_with(name, ".gnu.debuglto_") || starts_with(name, ".gnu.linkonce.wi."));
}

void section_add_edit(Link *link, Section *section, Edit edit) {
  VEC_PUSH(link->arena, section->edits, edit);
}

void section_delete(Link *link, Section *section, uint32_t offset, uint32_t size) {
  section_add_edit(link, section, (Edit){.kind = EDIT_BYTES, .offset = offset, .old_size = size});
}

static int compare_edits(const void *left, const void *right) {
  const Edit *a = left, *b = right;
  return a->offset != b->offset ? COMPARE(a->offset, b->offset)
                                : COMPARE(a->old_size > 0, b->old_size > 0);
}

void section_sort_edits(Section *section) { VEC_SORT(section->edits, compare_edits); }

// The last edit that starts before `limit`, or NULL.
static Edit *edit_before(const Section *section, uint64_t limit) {
  size_t low = 0, high = section->edits.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (section->edits.items[middle].offset < limit) low = middle + 1;
    else high = middle;
  }
  return low ? &section->edits.items[low - 1] : NULL;
}

Edit *section_edit_at(const Section *section, uint64_t offset) {
  Edit *edit = edit_before(section, offset + 1);
  return edit && offset - edit->offset < edit->old_size ? edit : NULL;
}

void section_place(Section *section, uint64_t address) {
  section->address = address;
  if (section->pieces.count) return; // merging has set the size
  uint32_t growth = 0;               // wraps around when the section shrinks
  FOR_EACH_REF (Edit *edit, section->edits) {
    edit->new_offset = edit->offset + growth;
    if (edit->kind == EDIT_ALIGN)
      edit->new_size = (uint32_t)(-(address + edit->new_offset) & (edit->operand - 1));
    if (edit->kind == EDIT_ORG)
      edit->new_size = edit->operand - MIN(edit->operand, edit->new_offset);
    growth += edit->new_size - edit->old_size;
  }
  section->new_size = section->size + growth;
}

uint64_t section_map(const Section *section, uint64_t offset) {
  const Edit *edit = edit_before(section, offset + 1);
  if (!edit) return offset;
  uint64_t into = offset - edit->offset;
  return edit->new_offset + (into < edit->old_size ? MIN(into, edit->new_size)
                                                   : edit->new_size + into - edit->old_size);
}

uint64_t section_map_end(const Section *section, uint64_t offset) {
  const Edit *edit = edit_before(section, offset);
  if (!edit) return offset;
  uint64_t into = offset - edit->offset;
  return edit->new_offset + edit->new_size + (into < edit->old_size ? 0 : into - edit->old_size);
}

static const Piece *piece_at(const Section *section, uint64_t offset) {
  size_t low = 0, high = section->pieces.count;
  while (high - low > 1) {
    size_t middle = (low + high) / 2;
    if (section->pieces.items[middle].offset <= offset) low = middle;
    else high = middle;
  }
  return &section->pieces.items[low];
}

const Section *section_home_of(const Section *section, uint64_t offset) {
  while (section->replacement) section = section->replacement;
  return section->pieces.count ? piece_at(section, offset)->home : section;
}

uint64_t section_address_of(const Section *section, uint64_t offset) {
  while (section->replacement) section = section->replacement;
  if (!section->pieces.count) return section->address + section_map(section, offset);
  const Piece *piece = piece_at(section, offset);
  return piece->home->address + piece->home_offset + (offset - piece->offset);
}

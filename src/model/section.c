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

void section_sort_edits(Section *section) {
  for (size_t i = 1; i < section->edits.count; i++)
    if (compare_edits(&section->edits.items[i - 1], &section->edits.items[i]) > 0) {
      VEC_SORT(section->edits, compare_edits);
      return;
    }
}

// The last edit that starts before `limit`, or NULL. This form of search compiles to no branches.
static inline Edit *edit_before(const Section *section, uint64_t limit) {
  Edit *edit = section->edits.items;
  if (!section->edits.count || edit->offset >= limit) return NULL;
  for (size_t count = section->edits.count; count > 1; count -= count / 2)
    edit = edit[count / 2].offset < limit ? edit + count / 2 : edit;
  return edit;
}

size_t section_edits_before(const Section *section, uint64_t limit) {
  const Edit *edit = edit_before(section, limit);
  return edit ? (size_t)(edit - section->edits.items) + 1 : 0;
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

inline uint64_t section_map(const Section *section, uint64_t offset) {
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

inline const Piece *section_piece_at(const Section *section, uint64_t offset) {
  const Piece *piece = section->pieces.items;
  size_t count = section->pieces.count;
  if (section->piece_index && offset < section->size) {
    const uint32_t *bounds = section->piece_index + offset / PIECE_INDEX_STEP;
    piece += bounds[0];
    count = bounds[1] - bounds[0] + 1;
  }
  for (; count > 1; count -= count / 2)
    piece = piece[count / 2].offset <= offset ? piece + count / 2 : piece;
  return piece;
}

OutputPlace section_locate(const Section *section, uint64_t offset) {
  while (section->replacement) section = section->replacement;
  if (!section->pieces.count)
    return (OutputPlace){section->address + section_map(section, offset), section->live};
  const Piece *piece = section_piece_at(section, offset);
  return (OutputPlace){piece->home->address + piece->home_offset + (offset - piece->offset),
                       piece->home->live};
}

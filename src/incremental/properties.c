// The image's property note follows from those of all objects, and only a hash of each is stored.
// So an update goes ahead only if it leaves them as they were.
#include "format/properties.h"

#include "base/text.h"
#include "incremental/update.h"
#include "model/properties.h"

// Zero if the file had no note.
static uint32_t stored_hash(const State *state, const StoredFile *file) {
  uint32_t hash = 0;
  FOR_EACH_OF (const StoredSection *section, state, file, sections)
    if (!(section->flags & SECTION_IS_LIVE) && section->offset &&
        text_equal(state_text(state, section->name), PROPERTY_SECTION))
      hash += section->offset;
  return hash;
}

static uint32_t present_hash(const InputFile *input) {
  uint32_t hash = 0;
  for (uint32_t i = 0; input && i < input->section_count; i++)
    if (input->sections[i]) hash += property_note_hash(input->sections[i]);
  return hash;
}

static bool any_file_had_note(const State *state) {
  FOR_EACH_REF (const StoredFile *file, state->files)
    if (stored_hash(state, file)) return true;
  return false;
}

void check_properties(Update *update) {
  const State *state = &update->state;
  bool has_other_files = false;
  FOR_EACH_REF (const Change *change, update->changes) {
    has_other_files |= change->is_added || !change->input;
    if (present_hash(change->input) != stored_hash(state, &state->files.items[change->file]))
      refuse(update, "the program properties of %s have changed", change->name);
  }
  if (has_other_files && any_file_had_note(state))
    refuse(update, "the program properties may change with the set of objects");
  FOR_EACH (Section *section, update->link->sections)
    if (section_is_property_note(section)) section->live = false;
}

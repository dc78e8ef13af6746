// Puts the changed objects' debug information in the place of the old. What follows it closes up or
// makes way, so readers find no holes; the stored pointers say which offsets then have to change.
// Strings are only ever added, so nothing that refers to one changes.
#include "base/text.h"
#include "incremental/slots.h"

typedef struct Splice {
  uint32_t offset, old_size, new_size;
  Section *section; // NULL if nothing replaces the old bytes
  int64_t shift;    // of what follows, by this and the splices before it
} Splice;

typedef VEC(Splice) Splices;

static bool holds_strings(const Section *section) {
  return section->flags & SHF_MERGE && section->flags & SHF_STRINGS && section->entry_size == 1 &&
         !section->raw_relocs.size && section->data && section->size &&
         !section->data[section->size - 1];
}

static uint32_t add_output(Update *update, const Section *section) {
  State *state = &update->state;
  const char *name = section->item ? section->item->output->name : section->name;
  uint32_t index = editor_find(&state->editor, name);
  if (index) return index;
  index = (uint32_t)state->editor.parts.count;
  if (index == update->output_limit) refuse(update, "there are too many new debug sections");
  bool is_merged = holds_strings(section);
  editor_add(&state->editor, name,
             (ElfSection){.type = section->type,
                          .flags = is_merged ? SHF_MERGE | SHF_STRINGS : 0,
                          .alignment = section->alignment,
                          .entry_size = is_merged});
  STATE_PUSH(state, outputs, ((StoredOutput){.role = is_merged ? ROLE_STRINGS : ROLE_SEQUENCE}));
  add_stand_in_output(update, index);
  return index;
}

uint32_t debug_output_for(Update *update, const Section *section, uint32_t output) {
  if (!section->size && !output) return 0;
  // Readers find the strings of stabs by the order of the units, and by a link between the
  // sections.
  if (starts_with(section->name, ".stab") && !slot_of(update, section)->old &&
      !editor_find(&update->state.editor, section->name))
    refuse(update, "%s has the first stabs", section->file->name);
  if (!output) output = add_output(update, section);
  OutputRole role = update->state.outputs.items[output].role;
  if (role == ROLE_SEQUENCE || (role == ROLE_STRINGS && (holds_strings(section) || !section->size)))
    return output;
  if (section_is_debug(section))
    refuse(update, "%s of %s does not suit its output section", section->name, section->file->name);
  return 0;
}

typedef struct WantedString {
  Key text;
  uint32_t offset; // NO_INDEX until it is found or added
} WantedString;

// Most strings of the image are ruled out by this alone.
static size_t quick_hash(const uint8_t *text, size_t size) {
  return (size * 1021 + text[size / 2] * 131 + text[size > 1 ? size - 2 : 0] * 17 + text[0]) &
         0xffff;
}

static Key string_at(const Section *section, uint32_t offset) {
  return key_of(section->data + offset, strlen((const char *)section->data + offset) + 1);
}

static void merge_strings(Update *update, uint32_t index) {
  Arena *arena = update->link->arena;
  const SectionList *sections = &update->outputs[index].items.items[0]->sections;
  ElfPart *part = state_output(&update->state, index);
  if (!sections->count) return;
  Map wanted = {0};
  uint8_t *may_be_wanted = arena_alloc(arena, 0x10000 / 8);
  Section *home = NEW(arena, Section);
  *home = (Section){
      .name = part->name, .file = update->others, .live = true, .output = &update->outputs[index]};
  FOR_EACH (Section *section, *sections)
    for (uint32_t at = 0, size; at < section->size; at += size) {
      Key text = string_at(section, at);
      size = text.size;
      void **slot = map_slot(arena, &wanted, text);
      if (!*slot) *slot = arena_copy(arena, &(WantedString){text, NO_INDEX}, sizeof(WantedString));
      size_t bit = quick_hash(text.bytes, size);
      may_be_wanted[bit / 8] |= 1 << bit % 8;
      VEC_PUSH(arena, section->pieces, (Piece){at, 0, home});
    }
  const uint8_t *end = part->data + part->header.size;
  for (const uint8_t *text = part->data, *last; (last = memchr(text, 0, end - text));
       text = last + 1) {
    size_t size = last + 1 - text, bit = quick_hash(text, size);
    WantedString *string =
        may_be_wanted[bit / 8] >> bit % 8 & 1 ? map_get(&wanted, key_of(text, size)) : NULL;
    if (string && string->offset == NO_INDEX) string->offset = (uint32_t)(text - part->data);
  }
  FOR_EACH (Section *section, *sections) {
    FOR_EACH_REF (Piece *piece, section->pieces) {
      WantedString *string = map_get(&wanted, string_at(section, piece->offset));
      if (string->offset == NO_INDEX) {
        string->offset = (uint32_t)part->header.size;
        memcpy(editor_append(&update->state.editor, part, string->text.size), string->text.bytes,
               string->text.size);
      }
      piece->home_offset = string->offset;
    }
    section->new_size = 0;
  }
}

static int compare_splices(const void *a, const void *b) {
  return COMPARE(((const Splice *)a)->offset, ((const Splice *)b)->offset);
}

static bool is_replaced(const State *state, const StoredSection *old) {
  return old && old->size && state->outputs.items[old->output].role == ROLE_SEQUENCE &&
         !(old->flags & SECTION_IS_SHARED);
}

static void list_splices(Update *update, const Change *change, Splices *by_output) {
  const State *state = &update->state;
  Arena *arena = update->link->arena;
  const StoredFile *file = record_of(update, change);
  bool *has_successor = NEW_ARRAY(arena, bool, file->sections.count);
  SectionList sections =
      change->input ? update->recorder.sections[change->input->id] : (SectionList){0};
  FOR_EACH (Section *section, sections) {
    uint32_t output = section->live && section->output ? section->output->index : 0;
    if (state->outputs.items[output].role != ROLE_SEQUENCE) continue;
    section_sort_edits(section);
    section_place(section, 0);
    const StoredSection *old = slot_of(update, section)->old;
    Splice splice = {(uint32_t)state_output(state, output)->header.size, 0, section->new_size,
                     section, 0};
    if (is_replaced(state, old) && !section->next_in_group) {
      has_successor[old - state_section(state, file, 0)] = true;
      splice.offset = old->offset;
      splice.old_size = old->size;
    }
    VEC_PUSH(arena, by_output[output], splice);
  }
  for (uint32_t i = 0; i < file->sections.count; i++) {
    const StoredSection *old = state_section(state, file, i);
    if (is_replaced(state, old) && !has_successor[i])
      VEC_PUSH(arena, by_output[old->output], (Splice){old->offset, old->size, .new_size = 0});
  }
}

// Drops the splices that move nothing, and returns whether any is left.
static bool apply_splices(Update *update, ElfPart *part, Splices *splices) {
  VEC_SORT(*splices, compare_splices);
  int64_t shift = 0;
  uint64_t done = 0;
  size_t kept = 0;
  FOR_EACH (Splice splice, *splices) {
    if (splice.offset < done) refuse(update, "the state is damaged");
    done = splice.offset + splice.old_size;
    editor_splice(&update->state.editor, part, splice.offset + shift, splice.old_size,
                  splice.new_size);
    if (splice.section) section_place(splice.section, splice.offset + shift);
    splice.shift = shift += (int64_t)splice.new_size - splice.old_size;
    if (splice.old_size && splice.new_size != splice.old_size) splices->items[kept++] = splice;
  }
  splices->count = kept;
  return kept;
}

static int64_t shift_at(const Splices *splices, uint64_t offset) {
  size_t at = 0;
  SKIP_WHILE(at, splices->count, splices->items[at].offset + splices->items[at].old_size <= offset);
  return at ? splices->items[at - 1].shift : 0;
}

static void follow_file(Update *update, const StoredFile *file, const Splices *by_output) {
  const State *state = &update->state;
  const StoredPointer *pointer = state->pointers.items + file->pointers.first;
  FOR_EACH_OF (StoredSection *section, state, file, sections) {
    // An empty section may lie at the start of what was replaced.
    int64_t shift = section->size ? shift_at(&by_output[section->output], section->offset) : 0;
    if (shift) section->offset += shift;
    if (!section->size && by_output[section->output].count) section->offset = 0;
    const ElfPart *part = state_output(state, section->output);
    if (section->pointers && !range_fits(section->offset, section->size, part->header.size))
      refuse(update, "the state is damaged");
    for (const StoredPointer *end = pointer + section->pointers; pointer < end; pointer++) {
      const Splices *splices = &by_output[pointer->output];
      if (!splices->count) continue;
      uint8_t *field = part->data + section->offset + pointer->offset;
      uint64_t value = pointer->size == 4 ? load32(field) : load64(field);
      shift = shift_at(splices, value);
      if (shift && pointer->size == 4) store32(field, value + shift);
      else if (shift) store64(field, value + shift);
    }
  }
}

void place_debug_sections(Update *update) {
  State *state = &update->state;
  Splices *by_output = NEW_ARRAY(update->link->arena, Splices, state->outputs.count);
  FOR_EACH_REF (const Change *change, update->changes) list_splices(update, change, by_output);
  bool has_moved = false;
  for (uint32_t i = 0; i < state->outputs.count; i++) {
    if (state->outputs.items[i].role == ROLE_STRINGS) merge_strings(update, i);
    has_moved |= apply_splices(update, state_output(state, i), &by_output[i]);
  }
  for (uint32_t i = 0; i < state->files.count && has_moved; i++)
    if (!file_is_changed(update, i)) follow_file(update, &state->files.items[i], by_output);
  for (size_t i = 0; i < state->symbols.count && has_moved; i++) {
    StoredSymbol *symbol = &state->symbols.items[i];
    if (by_output[symbol->output].count)
      symbol->value += shift_at(&by_output[symbol->output], symbol->value);
  }
  FOR_EACH (KeptGroup kept, update->kept_groups)
    kept.section->address = state->symbols.items[kept.symbol].value;
}

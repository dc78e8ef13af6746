#include "incremental/symtab.h"

#include "incremental/slots.h"
#include "output/symtab.h"

typedef struct Merger {
  Update *update;
  ElfPart *entries, *names;
  size_t entry_size;
  SymbolTable fresh; // of the changed objects
  Map old_names;     // so that the string table does not grow with each update
} Merger;

Range locals_of(const InputFile *file) {
  uint32_t first = UINT32_MAX, last = 0;
  FOR_EACH_REF (const Symbol *symbol, file->named_locals) {
    if (!symbol->table_index) continue;
    first = MIN(first, symbol->table_index);
    last = MAX(last, symbol->table_index);
  }
  // The file's name precedes them.
  return last ? (Range){first - 1, last - first + 2} : (Range){0};
}

static size_t entry_count(const Merger *merger) {
  return merger->entries->header.size / merger->entry_size;
}

static uint8_t *entry_at(const Merger *merger, size_t index) {
  if (index >= entry_count(merger)) refuse(merger->update, "the state is damaged");
  return merger->entries->data + index * merger->entry_size;
}

static void note_old_name(Merger *merger, size_t index) {
  Arena *arena = merger->update->link->arena;
  uint32_t at = load32(entry_at(merger, index));
  const char *name = elf_string(part_bytes(merger->names), at);
  if (name)
    *map_slot(arena, &merger->old_names, text_key(name)) = arena_copy(arena, &at, sizeof at);
}

static void copy_entry(Merger *merger, size_t to, size_t from) {
  const uint8_t *entry = merger->fresh.entries.data + from * merger->entry_size;
  const char *name = (const char *)merger->fresh.names.data + load32(entry);
  const uint32_t *known = map_get(&merger->old_names, text_key(name));
  uint32_t at = known ? *known : (uint32_t)merger->names->header.size;
  if (!known)
    memcpy(editor_append(&merger->update->state.editor, merger->names, strlen(name) + 1), name,
           strlen(name) + 1);
  store32(memcpy(entry_at(merger, to), entry, merger->entry_size), at);
}

static void replace_locals(Merger *merger, Range old, Range fresh) {
  State *state = &merger->update->state;
  if (!range_fits(old.first, old.count, merger->entries->header.info))
    refuse(merger->update, "the state is damaged");
  for (uint32_t i = 0; i < old.count; i++) note_old_name(merger, old.first + i);
  editor_splice(&state->editor, merger->entries, old.first * merger->entry_size,
                old.count * merger->entry_size, fresh.count * merger->entry_size);
  for (uint32_t i = 0; i < fresh.count; i++) copy_entry(merger, old.first + i, fresh.first + i);
  if (fresh.count == old.count) return;
  merger->entries->header.info += fresh.count - old.count;
  FOR_EACH_REF (StoredFile *file, state->files)
    if (file->locals.count && file->locals.first >= old.first + old.count)
      file->locals.first += fresh.count - old.count;
}

// Where the objects' locals start: after the symbols of the sections.
static uint32_t first_of_objects(const Merger *merger) {
  ElfSymbolTable table = {merger->entry_size == elf_symbol_size(true),
                          .entries = part_bytes(merger->entries)};
  uint32_t index = 1;
  while (index < merger->entries->header.info && elf_symbol(&table, index).type == STT_SECTION)
    index++;
  return index;
}

static void update_locals(Merger *merger, const Change *change) {
  StoredFile *file = record_of(merger->update, change);
  Range old = file->locals, fresh = change->input ? locals_of(change->input) : (Range){0};
  if (!old.count) old.first = first_of_objects(merger);
  replace_locals(merger, old, fresh);
  file->locals = (Range){old.first, fresh.count};
}

// The last entry takes its place.
static void remove_global(Merger *merger, StoredSymbol *stored) {
  State *state = &merger->update->state;
  uint32_t first = merger->entries->header.info, last = (uint32_t)entry_count(merger) - 1;
  memmove(entry_at(merger, (size_t)first + stored->entry), entry_at(merger, last),
          merger->entry_size);
  editor_splice(&state->editor, merger->entries, last * merger->entry_size, merger->entry_size, 0);
  FOR_EACH_REF (StoredSymbol *other, state->symbols)
    if (other->entry == last - first) other->entry = stored->entry;
  stored->entry = NO_INDEX;
}

static void update_global(Merger *merger, const Touched *touched) {
  State *state = &merger->update->state;
  StoredSymbol *stored = &state->symbols.items[touched->index];
  size_t first = merger->entries->header.info;
  if (!touched->symbol->table_index) {
    if (stored->entry != NO_INDEX && (touched->winner || !touched->is_needed))
      remove_global(merger, stored);
    return;
  }
  if (stored->entry == NO_INDEX) {
    stored->entry = (uint32_t)(entry_count(merger) - first);
    editor_append(&state->editor, merger->entries, merger->entry_size);
  } else {
    note_old_name(merger, first + stored->entry);
  }
  copy_entry(merger, first + stored->entry, touched->symbol->table_index);
}

void update_symbol_table(Update *update) {
  Link *link = update->link;
  const State *state = &update->state;
  uint32_t index = editor_find(&state->editor, ".symtab");
  if (!index) return;
  Merger merger = {update, state_output(state, index),
                   state_output(state, editor_find(&state->editor, ".strtab")),
                   elf_symbol_size(link->target->is_64bit), .fresh = build_symbol_table(link)};
  if (!merger.entries->is_loose || !merger.names->is_loose || !merger.names->header.size ||
      merger.names->data[merger.names->header.size - 1] ||
      merger.entries->header.info > entry_count(&merger))
    refuse(update, "the symbol table is damaged");
  FOR_EACH_REF (const Change *change, update->changes) update_locals(&merger, change);
  FOR_EACH (const Symbol *symbol, link->added_locals)
    if (symbol->table_index && symbol->section && !slot_of(update, symbol->section)->is_borrowed)
      replace_locals(&merger, (Range){merger.entries->header.info, 0},
                     (Range){symbol->table_index, 1});
  FOR_EACH (const Touched *touched, update->touched)
    if (touched->is_ours && touched->symbol && touched->index != NO_INDEX)
      update_global(&merger, touched);
}

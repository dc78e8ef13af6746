#include "debug/follow.h"

#include <stdlib.h>

static int compare_addresses(const void *a, const void *b) {
  return COMPARE(*(const uintptr_t *)a, *(const uintptr_t *)b);
}

DeadCode dead_code_of(Link *link, const InputFile *file) {
  DeadCode dead = {0};
  for (uint32_t i = 1; i < file->symbol_table.count; i++) {
    ElfSymbol symbol = elf_symbol(&file->symbol_table, i);
    InputPlace start = own_symbol_place(link, file, i);
    if (symbol.type != STT_FUNC || !range_is_deleted(start, symbol.size)) continue;
    for (uint64_t at = start.offset; at - start.offset < symbol.size;) {
      const Edit *edit = section_edit_at(code_home(start.section), at);
      VEC_PUSH(link->arena, dead, (uintptr_t)edit);
      at = (uint64_t)edit->offset + edit->old_size;
    }
  }
  VEC_SORT(dead, compare_addresses);
  return dead;
}

bool is_dead_code(const DeadCode *dead, InputPlace place) {
  if (place_is_dropped(place)) return true;
  if (!place.section || !dead->count) return false;
  uintptr_t edit = (uintptr_t)section_edit_at(code_home(place.section), place.offset);
  return bsearch(&edit, dead->items, dead->count, sizeof edit, compare_addresses);
}

DebugTable table_open(Link *link, Section *section) {
  return (DebugTable){.link = link, .fields = fields_open(link, section)};
}

// An incremental link goes back to the object's own bytes and relocations.
DebugTable table_open_to_patch(Link *link, Section *section) {
  DebugTable table = table_open(link, section);
  table.may_patch = section && !section->relocs_loaded && !link->options.incremental;
  return table;
}

static bool has_bit(const uint8_t *bits, uint64_t at) { return bits[at / 8] >> at % 8 & 1; }

void table_close(DebugTable *table) {
  Section *section = table->fields.section;
  if (!section) return;
  section_sort_edits(section);
  if (!table->patched) return;
  Bytes old = section->raw_relocs;
  size_t size = elf_reloc_size(table->link->target->is_64bit, section->raw_relocs_have_addends);
  uint8_t *relocs = arena_alloc_unset(table->link->arena, old.size), *end = relocs;
  for (size_t at = 0; at + size <= old.size; at += size) {
    uint64_t offset = table->link->target->is_64bit ? load64(old.data + at) : load32(old.data + at);
    if (offset < section->size && has_bit(table->edited, offset)) continue;
    for (size_t i = 0; i < size; i += 4, end += 4) store32(end, load32(old.data + at + i));
  }
  section->raw_relocs = (Bytes){relocs, (size_t)(end - relocs)};
  section->data = table->patched;
}

static uint8_t *bits_for(const DebugTable *table, uint8_t **bits) {
  if (!*bits) *bits = arena_alloc(table->link->arena, table->fields.section->size / 8 + 2);
  return *bits;
}

bool table_visit(DebugTable *table, uint64_t at) {
  const Section *section = table->fields.section;
  if (!section || at >= section->size || has_bit(bits_for(table, &table->visited), at))
    return false;
  table->visited[at / 8] |= 1U << at % 8;
  return true;
}

static uint32_t mask_for(uint64_t at, uint64_t end) {
  return ((1U << MIN(end - at, 8)) - 1) << at % 8;
}

// False unless the bytes are there, and no earlier change has any of them.
static inline bool claim(DebugTable *table, uint64_t start, uint64_t size) {
  const Section *section = table->fields.section;
  if (!section || !section->data || !size || !range_fits(start, size, section->size)) return false;
  uint8_t *bits = bits_for(table, &table->edited);
  for (uint64_t at = start; at < start + size; at += 8)
    if (load16(bits + at / 8) & mask_for(at, start + size)) return false;
  for (uint64_t at = start; at < start + size; at += 8)
    store16(bits + at / 8, load16(bits + at / 8) | mask_for(at, start + size));
  return true;
}

// Where the new bytes go, or NULL.
static inline uint8_t *room_for(DebugTable *table, uint64_t at, uint64_t old_size,
                                size_t new_size) {
  if (!claim(table, at, old_size)) return NULL;
  Section *section = table->fields.section;
  if (table->may_patch && new_size == old_size) {
    if (!table->patched)
      table->patched = arena_copy(table->link->arena, section->data, section->size);
    return table->patched + at;
  }
  table->is_resized |= new_size != old_size;
  uint8_t *bytes = arena_alloc_unset(table->link->arena, new_size);
  section_add_edit(table->link, section,
                   (Edit){.kind = EDIT_BYTES,
                          .offset = (uint32_t)at,
                          .old_size = (uint32_t)old_size,
                          .new_size = (uint32_t)new_size,
                          .bytes = bytes});
  return bytes;
}

void table_replace(DebugTable *table, uint64_t at, uint64_t old_size, Bytes bytes) {
  uint8_t *room = room_for(table, at, old_size, bytes.size);
  if (room && bytes.size) memcpy(room, bytes.data, bytes.size);
}

void table_set(DebugTable *table, uint64_t at, size_t size, uint64_t value) {
  uint8_t *room = room_for(table, at, size, size);
  if (room && size == 4) store32(room, value);
  else if (room) store_le(room, size, value);
}

void table_set_uleb(DebugTable *table, uint64_t at, size_t size, uint64_t value) {
  size_t new_size = MAX(size, 1);
  while (7 * new_size < 64 && value >> 7 * new_size) new_size++;
  uint8_t *room = room_for(table, at, size, new_size);
  for (size_t i = 0; room && i < new_size; i++, value >>= 7)
    room[i] = (value & 0x7f) | (i + 1 < new_size ? 0x80 : 0);
}

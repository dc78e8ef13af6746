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

// Returns whether the bit was clear.
static bool set_bit(const DebugTable *table, uint8_t **bits, uint64_t at) {
  const Section *section = table->fields.section;
  if (!section || at >= section->size) return false;
  if (!*bits) *bits = arena_alloc(table->link->arena, section->size / 8 + 1);
  uint8_t *byte = &(*bits)[at / 8], before = *byte;
  *byte |= 1U << at % 8;
  return *byte != before;
}

bool table_visit(DebugTable *table, uint64_t at) { return set_bit(table, &table->visited, at); }

void table_replace(DebugTable *table, uint64_t at, uint64_t old_size, Bytes bytes) {
  Section *section = table->fields.section;
  if (!section || !section->data || !old_size || !range_fits(at, old_size, section->size)) return;
  bool is_free = true;
  for (uint64_t i = 0; i < old_size; i++) is_free &= set_bit(table, &table->edited, at + i);
  if (!is_free) return;
  table->is_resized |= bytes.size != old_size;
  section_add_edit(table->link, section,
                   (Edit){.kind = EDIT_BYTES,
                          .offset = (uint32_t)at,
                          .old_size = (uint32_t)old_size,
                          .new_size = (uint32_t)bytes.size,
                          .bytes = bytes.data});
}

void table_set(DebugTable *table, uint64_t at, size_t size, uint64_t value) {
  uint8_t *bytes = arena_alloc(table->link->arena, size);
  store_le(bytes, size, value);
  table_replace(table, at, size, (Bytes){bytes, size});
}

void table_set_uleb(DebugTable *table, uint64_t at, size_t size, uint64_t value) {
  size_t new_size = MAX(size, 1);
  while (7 * new_size < 64 && value >> 7 * new_size) new_size++;
  uint8_t *bytes = arena_alloc(table->link->arena, new_size);
  for (size_t i = 0; i < new_size; i++, value >>= 7)
    bytes[i] = (value & 0x7f) | (i + 1 < new_size ? 0x80 : 0);
  table_replace(table, at, size, (Bytes){bytes, new_size});
}

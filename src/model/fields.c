#include "model/fields.h"

InputPlace own_symbol_place(const Link *link, const InputFile *file, uint32_t index) {
  ElfSymbol symbol = elf_symbol(&file->symbol_table, index);
  if (link->target->has_thumb_bit && symbol.type == STT_FUNC) symbol.value &= ~1ULL;
  bool in_section = symbol.section && symbol.section < file->section_count;
  return (InputPlace){in_section ? file->sections[symbol.section] : NULL, symbol.value};
}

// What the last search found. Most reading goes forwards, and stays with one symbol.
typedef struct Cursor {
  size_t entry, entry_size;
  uint64_t free_from, free_to; // no relocation starts at or after the one, and before the other
  uint32_t symbol;
  InputPlace place;
  uint64_t address_at; // of the last address, which lists read twice
  InputPlace address;
} Cursor;

static size_t entry_size(const Fields *fields) {
  return elf_reloc_size(fields->link->target->is_64bit, fields->section->raw_relocs_have_addends);
}

// Entries of both classes begin with the low half of their position, and no section needs more.
static int compare_positions(const void *a, const void *b) { return COMPARE(load32(a), load32(b)); }

Fields fields_open(Link *link, Section *section) {
  Fields fields = {link, section, .relocs = {0}};
  if (!section || !section->data || !section->raw_relocs.size) return fields;
  fields.relocs = section->raw_relocs;
  size_t size = entry_size(&fields), at = size;
  fields.cursor = NEW(link->arena, Cursor);
  *fields.cursor = (Cursor){.entry_size = size, .symbol = UINT32_MAX, .address_at = UINT64_MAX};
  while (at < fields.relocs.size &&
         compare_positions(fields.relocs.data + at - size, fields.relocs.data + at) <= 0)
    at += size;
  if (at == fields.relocs.size) return fields;
  uint8_t *sorted = arena_copy(link->arena, fields.relocs.data, fields.relocs.size);
  sort_stable(sorted, fields.relocs.size / size, size, compare_positions);
  fields.relocs.data = sorted;
  return fields;
}

Reader fields_reader(const Fields *fields, uint64_t offset) {
  Reader in = fields->section ? reader_of(section_bytes(fields->section)) : (Reader){0};
  reader_seek(&in, offset);
  return in;
}

// The offset in the table of the first entry at or after the position.
static size_t find_entry(const Fields *fields, uint64_t at, size_t size) {
  enum { NEAR = 4 };
  const uint8_t *entries = fields->relocs.data;
  size_t entry = fields->cursor->entry, end = fields->relocs.size;
  if (!entry || load32(entries + entry - size) < at)
    for (int i = 0; i < NEAR; i++, entry += size)
      if (entry == end || load32(entries + entry) >= at) return entry;
  for (size_t i = 0, back = fields->cursor->entry; i < NEAR && back; i++, back -= size)
    if (load32(entries + back - size) < at && (back == end || load32(entries + back) >= at))
      return back;
  size_t low = 0;
  for (size_t count = end / size; count > 1; count -= count / 2)
    low += load32(entries + (low + count / 2) * size) < at ? count / 2 : 0;
  return (low + (load32(entries + low * size) < at)) * size;
}

// Reads what the field's first relocations refer to. False if it has fewer than `needed`.
static bool search_targets(const Fields *fields, uint64_t at, InputPlace *targets, size_t needed) {
  Cursor *cursor = fields->cursor;
  const Target *target = fields->link->target;
  const Section *section = fields->section;
  bool has_addend = section->raw_relocs_have_addends;
  size_t size = cursor->entry_size, found = 0, entry = cursor->entry = find_entry(fields, at, size);
  cursor->free_from = entry ? load32(fields->relocs.data + entry - size) + 1ULL : 0;
  cursor->free_to = entry < fields->relocs.size ? load32(fields->relocs.data + entry) : UINT64_MAX;
  for (; entry < fields->relocs.size; entry += size) {
    ElfReloc raw = elf_reloc(fields->relocs.data + entry, target->is_64bit, has_addend);
    if (raw.offset != at) break;
    // A bad entry is reported when the section is written.
    if (!raw.type || !target_reloc_name(target, raw.type) ||
        raw.symbol >= section->file->symbol_table.count ||
        !range_fits(at, target->reloc_types[raw.type].size, section->size))
      continue;
    if (!has_addend) raw.addend = target->read_addend(raw.type, section->data + at);
    if (raw.symbol != cursor->symbol)
      cursor->place = own_symbol_place(fields->link, section->file, cursor->symbol = raw.symbol);
    targets[found++] = place_plus(cursor->place, (uint64_t)raw.addend);
    if (found == needed) return true;
  }
  return false;
}

static inline bool read_targets(const Fields *fields, uint64_t at, InputPlace *targets,
                                size_t needed) {
  const Cursor *cursor = fields->cursor;
  return cursor && (at < cursor->free_from || at >= cursor->free_to) &&
         search_targets(fields, at, targets, needed);
}

InputPlace field_address(const Fields *fields, uint64_t at, uint64_t stored) {
  Cursor *cursor = fields->cursor;
  if (!cursor || at >= fields->section->size ||
      (at != cursor->address_at && !read_targets(fields, at, &cursor->address, 1)))
    return (InputPlace){NULL, stored};
  cursor->address_at = at;
  return cursor->address;
}

uint64_t field_distance(const Fields *fields, uint64_t at, uint64_t stored) {
  InputPlace pair[2];
  return read_targets(fields, at, pair, 2) ? pair[0].offset - pair[1].offset : stored;
}

InputPlace read_address(const Fields *fields, Reader *in, size_t size) {
  size_t at = in->at;
  return field_address(fields, at, read_le(in, size));
}

uint64_t read_distance(const Fields *fields, Reader *in, size_t size) {
  size_t at = in->at;
  return field_distance(fields, at, size ? read_le(in, size) : read_uleb(in));
}

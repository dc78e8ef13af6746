#include "model/fields.h"

InputPlace own_symbol_place(const Link *link, const InputFile *file, uint32_t index) {
  ElfSymbol symbol = elf_symbol(&file->symbol_table, index);
  if (link->target->has_thumb_bit && symbol.type == STT_FUNC) symbol.value &= ~1ULL;
  bool in_section = symbol.section && symbol.section < file->section_count;
  return (InputPlace){in_section ? file->sections[symbol.section] : NULL, symbol.value};
}

static size_t entry_size(const Fields *fields) {
  return elf_reloc_size(fields->link->target->is_64bit, fields->section->raw_relocs_have_addends);
}

// Entries of both classes begin with the low half of their position, and no section needs more.
static int compare_positions(const void *a, const void *b) { return COMPARE(load32(a), load32(b)); }

Fields fields_open(Link *link, Section *section) {
  Fields fields = {link, section, .relocs = {0}};
  if (!section || !section->data || !section->raw_relocs.size) return fields;
  fields.relocs = section->raw_relocs;
  fields.cursor = NEW(link->arena, size_t);
  size_t size = entry_size(&fields), at = size;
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
  size_t entry = *fields->cursor, end = fields->relocs.size;
  if (!entry || load32(entries + entry - size) < at)
    for (int i = 0; i < NEAR; i++, entry += size)
      if (entry == end || load32(entries + entry) >= at) return *fields->cursor = entry;
  size_t low = 0;
  for (size_t count = end / size; count > 1; count -= count / 2)
    low += load32(entries + (low + count / 2) * size) < at ? count / 2 : 0;
  return *fields->cursor = (low + (load32(entries + low * size) < at)) * size;
}

// Reads what the field's first relocations refer to. False if it has fewer than `needed`.
static bool read_targets(const Fields *fields, uint64_t at, InputPlace *targets, size_t needed) {
  if (!fields->relocs.size) return false;
  const Target *target = fields->link->target;
  const Section *section = fields->section;
  bool has_addend = section->raw_relocs_have_addends;
  size_t size = entry_size(fields), found = 0;
  for (size_t entry = find_entry(fields, at, size); entry < fields->relocs.size; entry += size) {
    ElfReloc raw = elf_reloc(fields->relocs.data + entry, target->is_64bit, has_addend);
    if (raw.offset != at) break;
    // A bad entry is reported when the section is written.
    if (!raw.type || !target_reloc_name(target, raw.type) ||
        raw.symbol >= section->file->symbol_table.count ||
        !range_fits(at, target->reloc_types[raw.type].size, section->size))
      continue;
    if (!has_addend) raw.addend = target->read_addend(raw.type, section->data + at);
    targets[found++] =
        place_plus(own_symbol_place(fields->link, section->file, raw.symbol), (uint64_t)raw.addend);
    if (found == needed) return true;
  }
  return false;
}

InputPlace field_address(const Fields *fields, uint64_t at, uint64_t stored) {
  InputPlace place;
  return read_targets(fields, at, &place, 1) ? place : (InputPlace){NULL, stored};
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

#include "model/fields.h"

InputPlace own_symbol_place(const Link *link, const InputFile *file, uint32_t index) {
  ElfSymbol symbol = elf_symbol(&file->symbol_table, index);
  if (link->target->has_thumb_bit && symbol.type == STT_FUNC) symbol.value &= ~1ULL;
  bool in_section = symbol.section && symbol.section < file->section_count;
  return (InputPlace){in_section ? file->sections[symbol.section] : NULL, symbol.value};
}

static int compare_positions(const void *a, const void *b) {
  return COMPARE(((const FieldReloc *)a)->at, ((const FieldReloc *)b)->at);
}

Fields fields_open(Link *link, Section *section) {
  Fields fields = {.section = section};
  if (!section || !section->data) return fields;
  const Target *target = link->target;
  bool has_addend = section->raw_relocs_have_addends;
  size_t count = section_raw_reloc_count(link, section);
  size_t entry_size = elf_reloc_size(target->is_64bit, has_addend);
  VEC_RESERVE(link->arena, fields.relocs, count);
  for (size_t i = 0; i < count; i++) {
    ElfReloc raw =
        elf_reloc(section->raw_relocs.data + i * entry_size, target->is_64bit, has_addend);
    // A bad entry is reported when the section is written.
    if (!raw.type || !target_reloc_name(target, raw.type) ||
        raw.symbol >= section->file->symbol_table.count ||
        !range_fits(raw.offset, target->reloc_types[raw.type].size, section->size))
      continue;
    if (!has_addend) raw.addend = target->read_addend(raw.type, section->data + raw.offset);
    InputPlace symbol = own_symbol_place(link, section->file, raw.symbol);
    fields.relocs.items[fields.relocs.count++] =
        (FieldReloc){raw.offset, place_plus(symbol, (uint64_t)raw.addend)};
  }
  VEC_SORT(fields.relocs, compare_positions);
  return fields;
}

Reader fields_reader(const Fields *fields, uint64_t offset) {
  Reader in = fields->section ? reader_of(section_bytes(fields->section)) : (Reader){0};
  reader_seek(&in, offset);
  return in;
}

// The first relocation of the field, if it has at least `needed`.
static const FieldReloc *relocs_at(const Fields *fields, uint64_t at, size_t needed) {
  size_t low = 0, high = fields->relocs.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (fields->relocs.items[middle].at < at) low = middle + 1;
    else high = middle;
  }
  bool found =
      low + needed <= fields->relocs.count && fields->relocs.items[low + needed - 1].at == at;
  return found ? &fields->relocs.items[low] : NULL;
}

InputPlace field_address(const Fields *fields, uint64_t at, uint64_t stored) {
  const FieldReloc *reloc = relocs_at(fields, at, 1);
  return reloc ? reloc->target : (InputPlace){NULL, stored};
}

uint64_t field_distance(const Fields *fields, uint64_t at, uint64_t stored) {
  const FieldReloc *pair = relocs_at(fields, at, 2);
  return pair ? pair[0].target.offset - pair[1].target.offset : stored;
}

InputPlace read_address(const Fields *fields, Reader *in, size_t size) {
  size_t at = in->at;
  return field_address(fields, at, read_le(in, size));
}

uint64_t read_distance(const Fields *fields, Reader *in, size_t size) {
  size_t at = in->at;
  return field_distance(fields, at, size ? read_le(in, size) : read_uleb(in));
}

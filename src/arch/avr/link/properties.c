// .avr.prop lists the `.org` and `.align` directives of an object's code.
//
// After a version byte, a flags byte and a 16-bit count, each record has a relocated 32-bit
// address, a kind byte, and 32-bit operands. The address is where the padding ended. Its start is
// not recorded, so the old padding stays and more is inserted.
#include "arch/avr/link/avr.h"
#include "base/reader.h"

enum { PROPERTIES_VERSION = 1 };
enum { RECORD_HAS_FILL = 1, RECORD_ALIGNS = 2 }; // the bits of a record's kind

typedef struct Record {
  uint32_t kind, alignment_log2;
  const uint8_t *fill;
} Record;

static Record read_record(Reader *reader) {
  read_bytes(reader, 4);
  Record record = {.kind = (uint32_t)read_le(reader, 1)};
  if (record.kind & RECORD_ALIGNS) record.alignment_log2 = (uint32_t)read_le(reader, 4);
  if (record.kind & RECORD_HAS_FILL) record.fill = read_bytes(reader, 4);
  if (record.kind > (RECORD_ALIGNS | RECORD_HAS_FILL) || record.alignment_log2 > 31)
    reader_fail(reader);
  return record;
}

static void add_padding(Link *link, Section *section, uint32_t offset, Record record) {
  Edit edit = {.kind = EDIT_ORG, .offset = offset, .operand = offset, .bytes = record.fill};
  if (record.kind & RECORD_ALIGNS) {
    edit.kind = EDIT_ALIGN;
    edit.operand = 1U << record.alignment_log2;
    // Deletions are even, and a directive with a limit on its padding may not have aligned at all.
    if (edit.operand <= 2 || offset % edit.operand || edit.operand > section->alignment) return;
  }
  VEC_PUSH(link->arena, avr_state(link)->paddings, (Padding){section, edit});
}

void avr_read_paddings(Link *link, Section *properties) {
  const InputFile *file = properties->file;
  section_load_relocs(link, properties);
  Reader reader = reader_of(section_bytes(properties));
  if (read_le(&reader, 1) != PROPERTIES_VERSION) reader_fail(&reader);
  read_le(&reader, 1);
  for (uint64_t left = read_le(&reader, 2); left && !reader.failed; left--) {
    const Reloc *place = section_reloc_at(properties, reader.at);
    Record record = read_record(&reader);
    if (!place) reader_fail(&reader);
    if (!place || reader.failed) break;
    Section *section = place->symbol->section;
    uint64_t offset = place->symbol->value + (uint64_t)place->addend;
    if (!section || avr_has_fixed_stride(section)) continue;
    if (section->file != file || offset > section->size) reader_fail(&reader);
    else add_padding(link, section, (uint32_t)offset, record);
  }
  if (reader.failed)
    diag_error(link->diag, "%s: .avr.prop is corrupt or of an unknown version", file->name);
}

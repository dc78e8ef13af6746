#include "model/frames.h"

#include "model/moves.h"

static const FrameRecord *find_cie(const Frames *frames, uint64_t offset) {
  size_t low = 0, high = frames->records.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    const FrameRecord *record = &frames->records.items[middle];
    if (record->offset == offset) return record->kind == FRAME_CIE ? record : NULL;
    if (record->offset < offset) low = middle + 1;
    else high = middle;
  }
  return NULL;
}

static bool read_fde(const Frames *frames, Reader in, uint64_t cie_offset, FrameRecord *fde) {
  const FrameRecord *cie = find_cie(frames, cie_offset);
  if (!cie) return false;
  fde->kind = FRAME_FDE;
  fde->cie = cie->cie;
  fde->cie_index = (uint32_t)(cie - frames->records.items);
  fde->start = read_address(&frames->fields, &in, fde->cie.address_size);
  fde->length = read_distance(&frames->fields, &in, fde->cie.address_size);
  if (fde->cie.has_augmentation_data) read_bytes(&in, read_uleb(&in));
  fde->instructions = in;
  return !in.failed;
}

static bool read_record(const Link *link, const Frames *frames, Reader in, FrameRecord *record) {
  const Section *section = frames->fields.section;
  bool is_debug = section_is_debug(section);
  uint64_t id = read_le(&in, record->id_size);
  if (is_debug ? sign_extend(id, 8U * record->id_size) == -1 : id == 0)
    return cfi_read_cie(in, link->target->is_64bit ? 8 : 4, &record->cie);
  uint64_t cie_offset = is_debug
                            ? field_address(&frames->fields, record->id_at, id).offset
                            : record->id_at - field_distance(&frames->fields, record->id_at, id);
  return read_fde(frames, in, cie_offset, record);
}

bool frames_read(Link *link, Section *section, Frames *frames) {
  *frames = (Frames){.fields = fields_open(link, section)};
  Reader in = fields_reader(&frames->fields, 0);
  DwarfUnit unit;
  for (size_t offset = 0; dwarf_next_unit(&in, &unit); offset = in.at) {
    FrameRecord record = {.offset = (uint32_t)offset,
                          .size = (uint32_t)(in.at - offset),
                          .id_at = (uint32_t)unit.body.at,
                          .id_size = unit.offset_size};
    if (!reader_left(&unit.body)) record.kind = FRAME_TERMINATOR;
    else if (!read_record(link, frames, unit.body, &record)) return false;
    VEC_PUSH(link->arena, frames->records, record);
  }
  return !in.failed;
}

FrameCursor frame_cursor(const Frames *frames, const FrameRecord *fde) {
  return (FrameCursor){.fields = &frames->fields,
                       .in = fde->instructions,
                       .code_alignment = fde->cie.code_alignment,
                       .offset = fde->start.offset};
}

bool frame_cursor_next(FrameCursor *cursor) {
  CfiInstruction *instruction = &cursor->instruction;
  while (cfi_next_instruction(&cursor->in, instruction)) {
    if (instruction->opcode != DW_CFA_advance_loc) return true;
    cursor->offset +=
        cursor->code_alignment *
        field_distance(cursor->fields, instruction->operand_at, instruction->operands[0]);
  }
  return false;
}

bool frame_put_instructions(Buffer *out, const Frames *frames, const FrameRecord *fde) {
  FrameCursor cursor = frame_cursor(frames, fde);
  uint64_t address = moved_start(fde->start, INSIDE_TO_START);
  while (frame_cursor_next(&cursor)) {
    uint64_t next = moved_start((InputPlace){fde->start.section, cursor.offset}, INSIDE_TO_END);
    uint64_t units = (MAX(next, address) - address) / cursor.code_alignment;
    cfi_put_advance(out, units);
    address += units * cursor.code_alignment;
    put_bytes(out, cursor.instruction.bytes.data, cursor.instruction.bytes.size);
  }
  return !cursor.in.failed;
}

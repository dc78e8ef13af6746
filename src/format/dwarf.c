#include "format/dwarf.h"

enum { DW_LNCT_path = 1 };

bool dwarf_next_unit(Reader *in, DwarfUnit *unit) {
  if (!reader_left(in)) return false;
  *unit = (DwarfUnit){.length_at = in->at, .offset_size = 4};
  uint64_t length = read_le(in, 4);
  if (length == UINT32_MAX) {
    *unit = (DwarfUnit){.length_at = in->at, .offset_size = 8};
    length = read_le(in, 8);
  }
  unit->body = read_part(in, length);
  return !in->failed;
}

size_t dwarf_fixed_size(const DwarfUnit *unit, uint64_t form) {
  static const uint8_t sizes[] = {
      [DW_FORM_data1] = 1,    [DW_FORM_data2] = 2,    [DW_FORM_data4] = 4,    [DW_FORM_data8] = 8,
      [DW_FORM_ref1] = 1,     [DW_FORM_ref2] = 2,     [DW_FORM_ref4] = 4,     [DW_FORM_ref8] = 8,
      [DW_FORM_strx1] = 1,    [DW_FORM_strx2] = 2,    [DW_FORM_strx3] = 3,    [DW_FORM_strx4] = 4,
      [DW_FORM_addrx1] = 1,   [DW_FORM_addrx2] = 2,   [DW_FORM_addrx3] = 3,   [DW_FORM_addrx4] = 4,
      [DW_FORM_ref_sup4] = 4, [DW_FORM_ref_sup8] = 8, [DW_FORM_ref_sig8] = 8, [DW_FORM_flag] = 1,
      [DW_FORM_data16] = 16};
  switch (form) {
  case DW_FORM_addr: return unit->address_size;
  case DW_FORM_ref_addr: return unit->version == 2 ? unit->address_size : unit->offset_size;
  case DW_FORM_strp:
  case DW_FORM_strp_sup:
  case DW_FORM_line_strp:
  case DW_FORM_sec_offset: return unit->offset_size;
  default: return form < COUNT_OF(sizes) ? sizes[form] : 0;
  }
}

static uint64_t read_varying(Reader *in, uint64_t form) {
  switch (form) {
  case DW_FORM_udata:
  case DW_FORM_ref_udata:
  case DW_FORM_strx:
  case DW_FORM_addrx:
  case DW_FORM_loclistx:
  case DW_FORM_rnglistx:
  case DW_FORM_GNU_addr_index:
  case DW_FORM_GNU_str_index: return read_uleb(in);
  case DW_FORM_sdata: return (uint64_t)read_sleb(in);
  case DW_FORM_string: read_text(in); break;
  case DW_FORM_block1: read_bytes(in, read_le(in, 1)); break;
  case DW_FORM_block2: read_bytes(in, read_le(in, 2)); break;
  case DW_FORM_block4: read_bytes(in, read_le(in, 4)); break;
  case DW_FORM_block:
  case DW_FORM_exprloc: read_bytes(in, read_uleb(in)); break;
  case DW_FORM_flag_present:
  case DW_FORM_implicit_const: break;
  default: reader_fail(in);
  }
  return 0;
}

DwarfValue dwarf_read_value(Reader *in, const DwarfUnit *unit, uint64_t form) {
  if (form == DW_FORM_indirect) form = read_uleb(in);
  DwarfValue value = {.form = form, .at = in->at};
  size_t size = dwarf_fixed_size(unit, form);
  value.number = size ? read_le(in, size) : read_varying(in, form);
  value.size = in->at - value.at;
  return value;
}

bool dwarf_read_line_header(DwarfUnit *unit, LineHeader *header) {
  Reader *body = &unit->body;
  unit->version = (uint16_t)read_le(body, 2);
  if (unit->version >= 5) unit->address_size = (uint8_t)read_le(body, 2); // and no segments
  Reader in = read_part(body, read_le(body, unit->offset_size));
  header->instruction_size = (uint8_t)read_le(&in, 1);
  if (unit->version >= 4) read_le(&in, 1); // operations per instruction
  header->default_is_statement = read_le(&in, 1);
  header->line_base = (int8_t)read_le(&in, 1);
  header->line_range = (uint8_t)read_le(&in, 1);
  header->opcode_base = (uint8_t)read_le(&in, 1);
  header->operand_counts = read_bytes(&in, header->opcode_base - 1U);
  header->names = in;
  return !in.failed && unit->version >= 2 && unit->version <= 5 && header->line_range &&
         header->instruction_size && header->opcode_base > DW_LNS_fixed_advance_pc;
}

// Reads a DWARF 5 table of folders or files, as far as the wanted entry.
static DwarfValue find_path(Reader *in, const DwarfUnit *unit, uint64_t wanted) {
  uint64_t column_count = read_le(in, 1);
  Reader columns = *in;
  for (uint64_t i = 0; i < 2 * column_count; i++) read_uleb(in);
  uint64_t count = read_uleb(in);
  if (count > reader_left(in)) reader_fail(in);
  for (uint64_t entry = 0; entry < count && !in->failed; entry++) {
    Reader column = columns;
    for (uint64_t i = 0; i < column_count; i++) {
      uint64_t content = read_uleb(&column);
      DwarfValue value = dwarf_read_value(in, unit, read_uleb(&column));
      if (entry == wanted && content == DW_LNCT_path && !in->failed) return value;
    }
  }
  return (DwarfValue){0};
}

DwarfValue dwarf_line_file_name(const DwarfUnit *unit, const LineHeader *header, uint64_t file) {
  Reader in = header->names;
  if (unit->version >= 5) {
    find_path(&in, unit, UINT64_MAX);
    return find_path(&in, unit, file);
  }
  while (*read_text(&in)) continue; // folders
  for (uint64_t entry = 1;; entry++) {
    DwarfValue name = dwarf_read_value(&in, unit, DW_FORM_string);
    if (in.failed || name.size == 1) return (DwarfValue){0};
    if (entry == file) return name;
    for (int i = 0; i < 3; i++) read_uleb(&in); // folder, time and size
  }
}

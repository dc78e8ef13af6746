#include "model/lines.h"

LineRow lines_first_state(const LineHeader *header) {
  return (LineRow){.file = 1, .line = 1, .is_statement = header->default_is_statement};
}

bool lines_next_program(const Fields *fields, Reader *in, LineProgram *program) {
  *program = (LineProgram){.fields = fields, .row.ends_sequence = true};
  if (!dwarf_next_unit(in, &program->unit)) return false;
  if (!dwarf_read_line_header(&program->unit, &program->header)) reader_fail(in);
  return !in->failed;
}

static void run_extended(LineProgram *program) {
  Reader *body = &program->unit.body;
  Reader in = read_part(body, read_uleb(body));
  switch (read_le(&in, 1)) {
  case DW_LNE_end_sequence: program->row.ends_sequence = true; break;
  case DW_LNE_set_discriminator: program->row.discriminator = (uint32_t)read_uleb(&in); break;
  case DW_LNE_set_address:
    program->unit.address_size = (uint8_t)MIN(reader_left(&in), 8);
    program->row.place = read_address(program->fields, &in, program->unit.address_size);
    break;
  default: break;
  }
}

static void advance_as_special(LineProgram *program, unsigned opcode) {
  const LineHeader *header = &program->header;
  program->row.place.offset +=
      (uint64_t)(opcode - header->opcode_base) / header->line_range * header->instruction_size;
}

static void run_standard(LineProgram *program, unsigned opcode) {
  Reader *in = &program->unit.body;
  LineRow *row = &program->row;
  switch (opcode) {
  case DW_LNS_extended: run_extended(program); break;
  case DW_LNS_advance_pc:
    row->place.offset += read_distance(program->fields, in, 0) * program->header.instruction_size;
    break;
  case DW_LNS_fixed_advance_pc: row->place.offset += read_distance(program->fields, in, 2); break;
  case DW_LNS_const_add_pc: advance_as_special(program, 255); break;
  case DW_LNS_advance_line: row->line += (uint32_t)read_sleb(in); break;
  case DW_LNS_set_file: row->file = (uint32_t)read_uleb(in); break;
  case DW_LNS_set_column: row->column = (uint32_t)read_uleb(in); break;
  case DW_LNS_set_isa: row->isa = (uint32_t)read_uleb(in); break;
  case DW_LNS_negate_stmt: row->is_statement = !row->is_statement; break;
  case DW_LNS_set_basic_block: row->starts_block = true; break;
  case DW_LNS_set_prologue_end: row->ends_prologue = true; break;
  case DW_LNS_set_epilogue_begin: row->starts_epilogue = true; break;
  default:
    for (unsigned i = 0; i < program->header.operand_counts[opcode - 1]; i++) read_uleb(in);
  }
}

bool lines_next_row(LineProgram *program) {
  const LineHeader *header = &program->header;
  Reader *in = &program->unit.body;
  LineRow *row = &program->row;
  if (row->ends_sequence) *row = lines_first_state(header);
  row->discriminator = 0;
  row->starts_block = row->ends_prologue = row->starts_epilogue = false;
  while (reader_left(in)) {
    unsigned opcode = in->data[in->at++];
    if (opcode >= header->opcode_base) {
      advance_as_special(program, opcode);
      row->line +=
          (uint32_t)header->line_base + (opcode - header->opcode_base) % header->line_range;
      return true;
    }
    if (opcode == DW_LNS_copy) return true;
    run_standard(program, opcode);
    if (row->ends_sequence) return true;
  }
  return false;
}

// Line tables. A sequence whose code has changed is encoded afresh, with its final addresses.
#include "debug/follow.h"
#include "model/lines.h"

typedef VEC(LineRow) Rows;

typedef struct LineWriter {
  Buffer *out;
  const LineProgram *program;
  LineRow state; // its place holds an address
  bool has_started;
} LineWriter;

static void put_extended(LineWriter *writer, unsigned opcode, size_t operand_size) {
  put_le(writer->out, 1, DW_LNS_extended);
  put_uleb(writer->out, 1 + operand_size);
  put_le(writer->out, 1, opcode);
}

static void put_flag(LineWriter *writer, bool is_wanted, unsigned opcode) {
  if (is_wanted) put_le(writer->out, 1, opcode);
}

static void put_register(LineWriter *writer, unsigned opcode, uint32_t old, uint32_t value) {
  if (value == old) return;
  put_le(writer->out, 1, opcode);
  put_uleb(writer->out, value);
}

static void put_registers(LineWriter *writer, const LineRow *row) {
  const LineRow *old = &writer->state;
  put_register(writer, DW_LNS_set_file, old->file, row->file);
  put_register(writer, DW_LNS_set_column, old->column, row->column);
  put_register(writer, DW_LNS_set_isa, old->isa, row->isa);
  put_flag(writer, row->is_statement != old->is_statement, DW_LNS_negate_stmt);
  put_flag(writer, row->starts_block, DW_LNS_set_basic_block);
  put_flag(writer, row->ends_prologue, DW_LNS_set_prologue_end);
  put_flag(writer, row->starts_epilogue, DW_LNS_set_epilogue_begin);
  if (!row->discriminator) return;
  size_t size = 1;
  for (uint32_t rest = row->discriminator >> 7; rest; rest >>= 7) size++;
  put_extended(writer, DW_LNE_set_discriminator, size);
  put_uleb(writer->out, row->discriminator);
}

// How many instruction units remain to advance, after setting the address if no advance will do.
static uint64_t steps_to(LineWriter *writer, uint64_t address) {
  uint64_t from = writer->state.place.offset, unit = writer->program->header.instruction_size;
  if (writer->has_started && address >= from && (address - from) % unit == 0)
    return (address - from) / unit;
  put_extended(writer, DW_LNE_set_address, writer->program->unit.address_size);
  put_le(writer->out, writer->program->unit.address_size, address);
  return 0;
}

static void put_row(LineWriter *writer, const LineRow *row, uint64_t address) {
  const LineHeader *header = &writer->program->header;
  uint64_t steps = steps_to(writer, address);
  put_registers(writer, row);
  int64_t lines = (int64_t)row->line - writer->state.line;
  int64_t special = header->opcode_base + lines - header->line_base;
  if (lines >= header->line_base && lines < header->line_base + header->line_range &&
      special + (int64_t)MIN(steps, 256) * header->line_range <= UINT8_MAX) {
    put_le(writer->out, 1, (uint64_t)special + steps * header->line_range);
  } else {
    put_register(writer, DW_LNS_advance_pc, 0, (uint32_t)steps);
    put_flag(writer, lines, DW_LNS_advance_line);
    if (lines) put_sleb(writer->out, lines);
    put_le(writer->out, 1, DW_LNS_copy);
  }
  writer->state = *row;
  writer->state.place.offset = address;
  writer->has_started = true;
}

// Code may run on into the tail that holds its last lines. Those then describe the tail's start.
static uint64_t sequence_end(InputPlace place) {
  uint64_t end = moved_end(place, INSIDE_TO_START);
  const Edit *last = place.section && place.offset
                         ? section_edit_at(code_home(place.section), place.offset - 1)
                         : NULL;
  const Section *next =
      last && last->reloc.symbol && !last->new_size ? last->reloc.symbol->section : NULL;
  return next && next->shared && next->address == end ? end + 2 : end;
}

static void encode_sequence(const LineProgram *program, const Rows *rows, const DeadCode *dead,
                            Buffer *out) {
  out->size = 0;
  LineWriter writer = {out, program, lines_first_state(&program->header), false};
  uint64_t end = sequence_end(VEC_LAST(*rows).place);
  FOR_EACH_REF (const LineRow *row, *rows) {
    if (row->ends_sequence || is_dead_code(dead, row->place)) continue;
    // A row at the very end would describe whatever comes next.
    uint64_t address = moved_start(row->place, INSIDE_TO_START);
    if (address < end) put_row(&writer, row, address);
  }
  if (writer.has_started) {
    put_register(&writer, DW_LNS_advance_pc, 0, (uint32_t)steps_to(&writer, end));
    put_extended(&writer, DW_LNE_end_sequence, 0);
  }
}

static bool follow_program(DebugTable *table, LineProgram *program, const DeadCode *dead,
                           Rows *rows) {
  Link *link = table->link;
  const DwarfUnit *unit = &program->unit;
  uint64_t old_length = unit->body.size - unit->length_at - unit->offset_size, length = old_length;
  size_t start = unit->body.at;
  Buffer out = {.arena = link->arena};
  for (rows->count = 0; lines_next_row(program);) {
    VEC_PUSH(link->arena, *rows, program->row);
    if (!program->row.ends_sequence) continue;
    InputPlace place = program->row.place;
    if (place_is_dropped(place) || code_outruns_relocations(link, place.section)) {
      encode_sequence(program, rows, dead, &out);
      table_replace(table, start, unit->body.at - start, buffer_bytes(&out));
      length += out.size - (unit->body.at - start);
    }
    rows->count = 0;
    start = unit->body.at;
  }
  if (length != old_length) table_set(table, unit->length_at, unit->offset_size, length);
  return !unit->body.failed;
}

bool follow_lines(Link *link, Section *section, const DeadCode *dead) {
  DebugTable table = table_open(link, section);
  Reader in = fields_reader(&table.fields, 0);
  Rows rows = {0};
  for (LineProgram program; lines_next_program(&table.fields, &in, &program);)
    if (!follow_program(&table, &program, dead, &rows)) return false;
  arena_recycle(link->arena, rows.items, rows.capacity * sizeof *rows.items);
  return !in.failed;
}

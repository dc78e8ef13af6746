// Runs the line programs of an input object.
#pragma once

#include "format/dwarf.h"
#include "model/fields.h"

typedef struct LineRow {
  InputPlace place;
  uint32_t file, line, column, discriminator, isa;
  bool is_statement, starts_block, ends_prologue, starts_epilogue, ends_sequence;
} LineRow;

typedef struct LineProgram {
  const Fields *fields;
  DwarfUnit unit; // its body is what has not run yet
  LineHeader header;
  LineRow row;
} LineProgram;

// Starts the next unit of a .debug_line section. False at the end, or if that is damaged.
bool lines_next_program(const Fields *fields, Reader *in, LineProgram *program);
// The registers at the start of a sequence.
LineRow lines_first_state(const LineHeader *header);
// Runs until `row` is the next row. False at the end; the unit's body has failed if it is damaged.
bool lines_next_row(LineProgram *program);

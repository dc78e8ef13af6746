// The framing of DWARF 2 to 5: units, attribute forms, abbreviations and line table headers.
#pragma once

#include "base/reader.h"
#include "base/vec.h"

typedef enum DwarfForm {
  DW_FORM_addr = 0x01,
  DW_FORM_block2 = 0x03,
  DW_FORM_block4,
  DW_FORM_data2,
  DW_FORM_data4,
  DW_FORM_data8,
  DW_FORM_string,
  DW_FORM_block,
  DW_FORM_block1,
  DW_FORM_data1,
  DW_FORM_flag,
  DW_FORM_sdata,
  DW_FORM_strp,
  DW_FORM_udata,
  DW_FORM_ref_addr,
  DW_FORM_ref1,
  DW_FORM_ref2,
  DW_FORM_ref4,
  DW_FORM_ref8,
  DW_FORM_ref_udata,
  DW_FORM_indirect,
  DW_FORM_sec_offset,
  DW_FORM_exprloc,
  DW_FORM_flag_present,
  DW_FORM_strx,
  DW_FORM_addrx,
  DW_FORM_ref_sup4,
  DW_FORM_strp_sup,
  DW_FORM_data16,
  DW_FORM_line_strp,
  DW_FORM_ref_sig8,
  DW_FORM_implicit_const,
  DW_FORM_loclistx,
  DW_FORM_rnglistx,
  DW_FORM_ref_sup8,
  DW_FORM_strx1,
  DW_FORM_strx2,
  DW_FORM_strx3,
  DW_FORM_strx4,
  DW_FORM_addrx1,
  DW_FORM_addrx2,
  DW_FORM_addrx3,
  DW_FORM_addrx4,
  DW_FORM_GNU_addr_index = 0x1f01,
  DW_FORM_GNU_str_index,
} DwarfForm;

typedef struct DwarfUnit {
  Reader body;      // what follows the length, and then what follows the header
  size_t length_at; // the length field is offset_size bytes long
  uint8_t offset_size, address_size;
  uint16_t version;
} DwarfUnit;

// Reads the length that starts any unit. False at the end, or if the unit does not fit.
bool dwarf_next_unit(Reader *in, DwarfUnit *unit);

// The bytes of an attribute. Blocks and strings have no `number`.
typedef struct DwarfValue {
  uint64_t form, number;
  size_t at, size;
} DwarfValue;

// Zero if the form has no fixed size, or no bytes.
size_t dwarf_fixed_size(const DwarfUnit *unit, uint64_t form);
// An unknown form fails the reader.
DwarfValue dwarf_read_value(Reader *in, const DwarfUnit *unit, uint64_t form);

typedef struct LineHeader {
  uint8_t instruction_size, line_range, opcode_base;
  int8_t line_base;
  bool default_is_statement;
  const uint8_t *operand_counts; // of the standard opcodes, from 1
  Reader names;                  // the folder and file tables
} LineHeader;

// Leaves the unit's body at the line program.
bool dwarf_read_line_header(DwarfUnit *unit, LineHeader *header);
// Where the file with this number has its name. The form is zero if there is no such file.
DwarfValue dwarf_line_file_name(const DwarfUnit *unit, const LineHeader *header, uint64_t file);

enum {
  DW_LNS_extended,
  DW_LNS_copy,
  DW_LNS_advance_pc,
  DW_LNS_advance_line,
  DW_LNS_set_file,
  DW_LNS_set_column,
  DW_LNS_negate_stmt,
  DW_LNS_set_basic_block,
  DW_LNS_const_add_pc,
  DW_LNS_fixed_advance_pc,
  DW_LNS_set_prologue_end,
  DW_LNS_set_epilogue_begin,
  DW_LNS_set_isa,
};
enum { DW_LNE_end_sequence = 1, DW_LNE_set_address, DW_LNE_set_discriminator = 4 };

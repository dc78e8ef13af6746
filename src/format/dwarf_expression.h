// DWARF expressions, read only as far as needed to find the registers that they name.
#pragma once

#include "format/dwarf.h"

enum { DW_OP_nop = 0x96, DW_OP_REGISTER_COUNT = 32 };

// The byte at `at` holds the number plus a constant, for any number below DW_OP_REGISTER_COUNT.
typedef struct NamedRegister {
  size_t at;
  uint8_t number;
  bool is_base; // its value is computed with; otherwise it is the location itself
} NamedRegister;

// Passes over higher numbers, and over the values that registers had on entry to the function.
// False at the end; an unknown operation also fails the reader.
bool dwarf_next_register(Reader *in, const DwarfUnit *unit, NamedRegister *found);

#include "format/dwarf_expression.h"

enum { DW_OP_reg0 = 0x50, DW_OP_breg0 = 0x70, DW_OP_regx = 0x90 };

// u and s are LEB128 numbers, r is one that names a register, a is an address, o is an offset,
// e and b are blocks with a ULEB128 and a one-byte length, and a digit is a size.
static const struct {
  uint8_t first, last;
  const char *operands;
} operations[] = {
    {0x50, 0x6f, ""},   // reg0 to reg31
    {0x70, 0x8f, "s"},  // breg0 to breg31
    {0x9f, 0x9f, ""},   // stack_value
    {0x91, 0x91, "s"},  // fbreg
    {0x93, 0x93, "u"},  // piece
    {0xa3, 0xa3, "e"},  // entry_value
    {0x30, 0x4f, ""},   // lit0 to lit31
    {0x03, 0x03, "a"},  // addr
    {0x06, 0x06, ""},   // deref
    {0x08, 0x09, "1"},  // const1u, const1s
    {0x0a, 0x0b, "2"},  // const2u, const2s
    {0x0c, 0x0d, "4"},  // const4u, const4s
    {0x0e, 0x0f, "8"},  // const8u, const8s
    {0x10, 0x10, "u"},  // constu
    {0x11, 0x11, "s"},  // consts
    {0x15, 0x15, "1"},  // pick
    {0x23, 0x23, "u"},  // plus_uconst
    {0x28, 0x28, "2"},  // bra
    {0x12, 0x2e, ""},   // the other operations on the stack, from dup to ne
    {0x2f, 0x2f, "2"},  // skip
    {0x90, 0x90, "r"},  // regx
    {0x92, 0x92, "rs"}, // bregx
    {0x94, 0x95, "1"},  // deref_size, xderef_size
    {0x96, 0x97, ""},   // nop, push_object_address
    {0x98, 0x98, "2"},  // call2
    {0x99, 0x99, "4"},  // call4
    {0x9a, 0x9a, "o"},  // call_ref
    {0x9b, 0x9c, ""},   // form_tls_address, call_frame_cfa
    {0x9d, 0x9d, "uu"}, // bit_piece
    {0x9e, 0x9e, "e"},  // implicit_value
    {0xa0, 0xa0, "os"}, // implicit_pointer
    {0xa1, 0xa2, "u"},  // addrx, constx
    {0xa4, 0xa4, "ub"}, // const_type
    {0xa5, 0xa5, "ru"}, // regval_type
    {0xa6, 0xa7, "1u"}, // deref_type, xderef_type
    {0xa8, 0xa9, "u"},  // convert, reinterpret
    {0xe0, 0xe0, ""},   // GNU_push_tls_address
    {0xf0, 0xf0, ""},   // GNU_uninit
    {0xf2, 0xf2, "os"}, // GNU_implicit_pointer
    {0xf3, 0xf3, "e"},  // GNU_entry_value
    {0xf4, 0xf4, "ub"}, // GNU_const_type
    {0xf5, 0xf5, "ru"}, // GNU_regval_type
    {0xf6, 0xf6, "1u"}, // GNU_deref_type
    {0xf7, 0xf7, "u"},  // GNU_convert
    {0xf9, 0xf9, "u"},  // GNU_reinterpret
    {0xfa, 0xfa, "4"},  // GNU_parameter_ref
    {0xfb, 0xfc, "u"},  // GNU_addr_index, GNU_const_index
    {0xfd, 0xfd, "o"},  // GNU_variable_value
};

// The first match counts. NULL if there is none.
static const char *operands_of(uint64_t opcode) {
  for (size_t i = 0; i < COUNT_OF(operations); i++)
    if (opcode >= operations[i].first && opcode <= operations[i].last)
      return operations[i].operands;
  return NULL;
}

static uint64_t read_operand(Reader *in, const DwarfUnit *unit, char kind) {
  switch (kind) {
  case 'r':
  case 'u': return read_uleb(in);
  case 's': return (uint64_t)read_sleb(in);
  case 'e': read_bytes(in, read_uleb(in)); return 0;
  case 'b': read_bytes(in, read_le(in, 1)); return 0;
  case 'a': return read_le(in, unit->address_size);
  case 'o': return read_le(in, unit->version == 2 ? unit->address_size : unit->offset_size);
  default: return read_le(in, (size_t)(kind - '0'));
  }
}

bool dwarf_next_register(Reader *in, const DwarfUnit *unit, NamedRegister *found) {
  while (reader_left(in)) {
    size_t at = in->at;
    uint64_t opcode = read_le(in, 1), number = UINT64_MAX;
    const char *kinds = operands_of(opcode);
    if (!kinds) reader_fail(in);
    if (opcode >= DW_OP_reg0 && opcode < DW_OP_regx)
      number = (opcode - DW_OP_reg0) % DW_OP_REGISTER_COUNT;
    for (; kinds && *kinds; kinds++) {
      uint64_t operand = read_operand(in, unit, *kinds);
      if (*kinds == 'r') number = operand, at++;
    }
    if (in->failed || number >= DW_OP_REGISTER_COUNT) continue;
    *found = (NamedRegister){at, (uint8_t)number, opcode >= DW_OP_breg0 && opcode != DW_OP_regx};
    return true;
  }
  return false;
}

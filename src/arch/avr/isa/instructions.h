// What one AVR instruction does, whatever its place and its relocation.
#pragma once

#include "arch/avr/isa/describe.h"
#include "code/code.h"
#include "model/rework.h"

// Sets the size, key, flow, flags, registers and stack change. False if the bytes are no
// instruction. The registers that `in`, `out`, `lds` and `sts` reach by address are not included.
bool avr_decode_instruction(Bytes bytes, bool reduced_core, Insn *insn);

// The registers that an instruction names in its fields.
typedef struct AvrOperands {
  uint8_t registers[2]; // Rd and Rr, or NO_REGISTER
  uint8_t width;        // 2 for pairs
  bool is_read[2], is_written;
  uint16_t fields;
  Registers other_reads;
} AvrOperands;

// The word has to be an instruction of a full core.
AvrOperands avr_operands(uint16_t word);
// False if the instruction cannot take those registers.
bool avr_set_operands(uint16_t *word, const AvrOperands *operands);

// What one AVR instruction does, whatever its place and its relocation.
#pragma once

#include "code/code.h"
#include "model/rework.h"

// In a set of registers, r0 to r31 are followed by the bits of SREG.
#define FLAG_C (1ULL << 32)
#define FLAG_Z (1ULL << 33)
#define FLAG_N (1ULL << 34)
#define FLAG_V (1ULL << 35)
#define FLAG_S (1ULL << 36)
#define FLAG_H (1ULL << 37)
#define FLAG_T (1ULL << 38)
#define FLAG_I (1ULL << 39)
#define ALL_FLAGS (0xffULL << 32)
#define POINTER_X (3ULL << 26)
#define POINTER_Y (3ULL << 28)
#define POINTER_Z (3ULL << 30)

// The I/O addresses of the processor's own registers.
enum { PORT_SPL = 0x3d, PORT_SPH = 0x3e, PORT_SREG = 0x3f };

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

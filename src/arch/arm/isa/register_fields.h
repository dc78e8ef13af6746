// The register fields of plain instructions, for renaming.
#pragma once

#include "arch/arm/isa/describe.h"

enum { THUMB_LOW_REGISTERS = 0xff };

// This is what an encoding and the live flags say about an instruction's operands: a result and two
// sources. It fits one word, so that threads can share a cache of them without a lock.
typedef union ThumbShape {
  struct {
    uint32_t code;
    unsigned live_flags : 4, is_known : 1;
    unsigned has_operands : 1; // if not, the rest means nothing
    unsigned registers : 12;   // see thumb_operand
    unsigned form : 6;         // for thumb_with_operands
    unsigned is_move : 1, commutes : 1;
    unsigned is_tied : 1;    // one field names both the result and the first source
    unsigned holds_high : 1; // the fields can name r8 and above
    unsigned can_narrow : 1; // with suitable registers, which the next two tell
    unsigned short_is_tied : 1, short_is_low : 1;
  };
  uint64_t whole;
} ThumbShape;

ThumbShape thumb_shape(uint32_t code, Registers live);

// Gives NO_REGISTER for an operand that is absent, or is sp or pc.
static inline uint8_t thumb_operand(ThumbShape shape, int index) {
  uint8_t number = shape.registers >> 4 * index & 15;
  return number == THUMB_PC ? NO_REGISTER : number;
}

// Gives the instruction with other registers, in the same size. NO_REGISTER leaves a field alone.
uint32_t thumb_with_operands(ThumbShape shape, const uint8_t registers[3]);

// The registers that an AVR instruction names in its fields, for renaming.
#pragma once

#include "arch/avr/isa/describe.h"

typedef struct AvrOperands {
  uint8_t registers[2]; // Rd and Rr, or NO_REGISTER
  uint8_t width;        // 2 for pairs
  bool is_read[2], is_written;
  uint16_t rest; // the word without those fields
} AvrOperands;

// The word has to start an instruction of a full core.
AvrOperands avr_operands(uint16_t word);
// False if the instruction cannot take those registers.
bool avr_set_operands(uint16_t *word, const AvrOperands *operands);

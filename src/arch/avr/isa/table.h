// The table of AVR encodings, which describing and renaming both read.
#pragma once

#include "arch/avr/isa/describe.h"

// Where an encoding keeps its registers: Rd, and for some Rr.
typedef enum Form {
  FORM_NONE,
  FORM_ONE,        // Rd
  FORM_TWO,        // Rd, Rr
  FORM_UPPER,      // Rd of r16 to r31, and eight more bits
  FORM_UPPER_TWO,  // both of r16 to r31
  FORM_MIDDLE_TWO, // both of r16 to r23
  FORM_PAIRS,      // two even registers, each with the next
  FORM_UPPER_PAIR, // one of the last four pairs, and six more bits
} Form;

// What an instruction does to Rd. Rr is always read.
enum { USE_READ = 1, USE_WRITE = 2, USE_UPDATE = USE_READ | USE_WRITE };

// One piece of code describes each kind. The comments say what Encoding.detail is, if anything.
typedef enum Kind {
  KIND_COMPUTE, // an Operator, whose second source is in the instruction
  KIND_STEP,    // an Operator, whose second source is 1
  KIND_NEGATE,
  KIND_SWAP,
  KIND_SET_FLAG,
  KIND_EFFECT,    // an Effect
  KIND_DISPLACED, // the pointer's number
  KIND_INCREMENT, // the same
  KIND_DECREMENT, // the same
  KIND_POINTED,   // the same
  KIND_PROGRAM,   // what is added to Z afterwards
  KIND_STACK,
  KIND_DIRECT, // lds and sts, in either size
  KIND_PORT,
  KIND_PORT_BIT, // an AccessKind
  KIND_SKIP,     // a Condition
  KIND_BRANCH,
  KIND_RELATIVE, // a TransferKind
  KIND_ABSOLUTE, // the same
  KIND_INDIRECT, // the same
  KIND_RETURN,   // an Effect
  KIND_BREAK,
} Kind;

typedef struct Encoding {
  uint16_t mask, bits;
  uint8_t form, use, kind, detail;
  Registers reads, writes; // those that neither a field nor the kind names
} Encoding;

// NULL if no instruction starts with this word.
const Encoding *avr_find_encoding(AvrCore core, uint16_t word);

// These give NO_REGISTER if the form lacks the field.
static inline uint8_t form_rd(Form form, uint16_t word) {
  switch (form) {
  case FORM_ONE:
  case FORM_TWO: return (uint8_t)bits(word, 8, 4);
  case FORM_UPPER:
  case FORM_UPPER_TWO: return (uint8_t)(16 + bits(word, 7, 4));
  case FORM_MIDDLE_TWO: return (uint8_t)(16 + bits(word, 6, 4));
  case FORM_PAIRS: return (uint8_t)(2 * bits(word, 7, 4));
  case FORM_UPPER_PAIR: return (uint8_t)(24 + 2 * bits(word, 5, 4));
  default: return NO_REGISTER;
  }
}

static inline uint8_t form_rr(Form form, uint16_t word) {
  switch (form) {
  case FORM_TWO: return (uint8_t)(bits(word, 9, 9) << 4 | bits(word, 3, 0));
  case FORM_UPPER_TWO: return (uint8_t)(16 + bits(word, 3, 0));
  case FORM_MIDDLE_TWO: return (uint8_t)(16 + bits(word, 2, 0));
  case FORM_PAIRS: return (uint8_t)(2 * bits(word, 3, 0));
  default: return NO_REGISTER;
  }
}

// In registers, of each operand.
static inline uint8_t form_width(Form form) {
  return form == FORM_PAIRS || form == FORM_UPPER_PAIR ? 2 : 1;
}

// sub, sbc and eor of a register with itself give a result that does not depend on it.
static inline bool cancels_itself(uint16_t word) {
  return ((word & 0xec00) == OP_SBC || (word & 0xfc00) == OP_EOR) && names_one_register(word);
}

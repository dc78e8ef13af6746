// A digest of an instruction's description, as far as moving it is concerned.
#pragma once

#include "arch/arm/isa/describe.h"
#include "arch/arm/isa/thumb.h"

typedef enum ThumbOp {
  OP_UNKNOWN, // undefined, unpredictable, ARMv8.1-M, a coprocessor's, or an odd use of the PC
  OP_PLAIN,
  OP_NOP,
  OP_SYSTEM,    // barriers, special registers, waiting
  OP_EXCEPTION, // svc and bkpt, whose handlers may look at anything
  OP_LOAD_EXCLUSIVE,
  OP_STORE_EXCLUSIVE,
  OP_IT,
  OP_TRAP,
  // These have an `offset`.
  OP_BRANCH,
  OP_BRANCH_IF_ZERO,
  OP_CALL,
  OP_LITERAL,
  OP_ADDRESS,
  // These leave by a computed address.
  OP_CALL_REGISTER,
  OP_JUMP_REGISTER,
  OP_RETURN,
  OP_TABLE_BRANCH,
} ThumbOp;

typedef struct Thumb {
  uint32_t code;
  ThumbOp op;
  uint32_t reads, writes; // what may keep its value is in both; the PC is in neither
  int32_t offset;         // from the PC, which is rounded down for literals and addresses
  int32_t stack_change;   // where it is a constant
  uint8_t size;
  uint8_t condition; // of a branch, or the first of an IT block
  uint8_t width;     // of a literal or a table's entries; for IT, the number of instructions
  bool loads;        // other than a literal
  bool has_effects;  // on memory or on floating-point registers
} Thumb;

// Within an IT block, 16-bit arithmetic leaves the flags alone. At least two bytes are needed.
Thumb thumb_decode(Bytes bytes, bool in_it_block);
Thumb thumb_decode_code(uint32_t code); // outside an IT block

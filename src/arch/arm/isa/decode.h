// What one Thumb instruction does, as far as moving it is concerned.
#pragma once

#include "base/bytes.h"

enum { THUMB_IP = 12, THUMB_SP, THUMB_LR, THUMB_PC, THUMB_ALWAYS = 14 };

// A register set has one bit for each core register, and these for the flags. Floating-point
// registers are not followed: nothing that the linker adds touches them.
enum {
  THUMB_N = 1 << 16,
  THUMB_Z = 1 << 17,
  THUMB_C = 1 << 18,
  THUMB_V = 1 << 19,
  THUMB_NZ = THUMB_N | THUMB_Z,
  THUMB_FLAGS = THUMB_NZ | THUMB_C | THUMB_V,
};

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

static inline uint32_t thumb_register(unsigned number) { return 1U << number; }
static inline bool thumb_is_wide(uint16_t first_half) { return first_half >= 0xe800; }

// Within an IT block, 16-bit arithmetic leaves the flags alone. At least two bytes are needed.
Thumb thumb_decode(Bytes bytes, bool in_it_block);
Thumb thumb_decode_code(uint32_t code); // outside an IT block
uint32_t thumb_condition_flags(unsigned condition);
// The constant that a 32-bit data-processing instruction's twelve bits stand for.
uint32_t thumb_expand_immediate(uint32_t field);

// For decode.c alone.
void thumb_decode_wide(Thumb *insn);

// What one machine instruction does, in a form that is the same for every architecture.
//
// Shared code never sees an opcode. It asks a target to describe an instruction, and gets an
// Operation: at most one computation, at most one access to memory, and a transfer of control.
// Descriptions are made on demand from the bytes, and know nothing of relocations or of the link.
//
// A description may say too little, but never something false. "Unknown" is therefore distinct from
// "none" in each part: OPERATOR_NONE promises that no register gets a computed value, while
// OPERATOR_UNKNOWN says that registers in `writes` get values which this form cannot express.
//
// For example, Thumb's `ldr r0, [r1], #4` has no operator. Its access is a load of four bytes into
// {r0} from r1 plus 0, after which r1 moves by 4. It reads {r1} and writes {r0, r1}.
#pragma once

#include <stdbool.h>

#include "model/registers.h"

typedef enum Operator {
  OPERATOR_NONE,
  OPERATOR_UNKNOWN,
  // These have one source.
  OPERATOR_MOVE,
  OPERATOR_NOT,
  // These have two.
  OPERATOR_ADD,
  OPERATOR_SUBTRACT,
  OPERATOR_ADD_WITH_CARRY,
  OPERATOR_SUBTRACT_WITH_BORROW,
  OPERATOR_MULTIPLY, // the low half of the product
  OPERATOR_AND,
  OPERATOR_AND_NOT,
  OPERATOR_OR,
  OPERATOR_OR_NOT,
  OPERATOR_XOR,
  OPERATOR_SHIFT_LEFT,
  OPERATOR_SHIFT_RIGHT,
  OPERATOR_SHIFT_RIGHT_SIGNED,
  OPERATOR_ROTATE_RIGHT,
  OPERATOR_LESS, // 1 or 0
  OPERATOR_LESS_UNSIGNED,
  OPERATOR_ZERO_EXTEND, // the second source is the number of bits that stay
  OPERATOR_SIGN_EXTEND,
  OPERATOR_SET_HIGH_HALF, // the second source replaces the upper 16 bits of the first
} Operator;

typedef enum SourceKind {
  SOURCE_NONE,
  SOURCE_UNKNOWN,
  SOURCE_IMMEDIATE, // also a register that always reads as zero
  SOURCE_REGISTER,  // shifted as `shift` and `immediate` say
  SOURCE_PC,        // the instruction's own address, rounded down to `alignment`, plus `immediate`
} SourceKind;

typedef struct Source {
  uint8_t kind;
  uint8_t number;    // of the register, or of the lowest one if the value takes several
  uint8_t shift;     // an Operator that `immediate` is the second source of, or OPERATOR_NONE
  uint8_t alignment; // for SOURCE_PC; 0 and 1 mean none
  int64_t immediate;
} Source;

typedef enum AccessKind {
  ACCESS_NONE,
  ACCESS_UNKNOWN, // it may read or write memory at an address that this form cannot express
  ACCESS_LOAD,
  ACCESS_STORE,
  ACCESS_UPDATE, // a load and a store of one place, as an atomic operation or AVR's sbi does
} AccessKind;

typedef enum AddressSpace {
  SPACE_DATA,    // AVR's I/O ports are given by their addresses here
  SPACE_PROGRAM, // where that is separate
} AddressSpace;

// The address is base + index + offset. Several registers lie side by side from there upwards.
typedef struct MemoryOperand {
  uint8_t kind, space;
  uint8_t width;       // in bytes, of each register's share
  uint8_t size;        // in bytes, of the whole access
  bool is_signed;      // a load extends the sign
  bool is_exclusive;   // it takes or uses a reservation
  bool is_descending;  // the highest register is at the lowest address
  Registers registers; // loaded or stored whole; none for values that are not followed
  Source base, index;
  int32_t offset;
  int32_t base_change; // is added to the base register, whether before or after the access
} MemoryOperand;

typedef enum TransferKind {
  TRANSFER_NONE,
  TRANSFER_UNKNOWN,
  TRANSFER_JUMP,
  TRANSFER_CALL,   // the return address goes to `link`, or on the stack if that is NO_REGISTER
  TRANSFER_RETURN, // only the usual forms; any other jump through a register is TRANSFER_JUMP
  TRANSFER_TABLE,  // to `target` plus twice the entry that the access loads
  TRANSFER_SKIP,   // over the next instruction, whatever its size
  TRANSFER_TRAP,   // to a handler, which may read and change anything, and may come back
  TRANSFER_STOP,   // to a handler, because the instruction is meant to be undefined
} TransferKind;

typedef enum Condition {
  CONDITION_ALWAYS,
  CONDITION_UNKNOWN,
  // These compare the two sources of the Operation.
  CONDITION_EQUAL,
  CONDITION_NOT_EQUAL,
  CONDITION_LESS,
  CONDITION_NOT_LESS,
  CONDITION_LESS_UNSIGNED,
  CONDITION_NOT_LESS_UNSIGNED,
  // This tests the flags in `reads`. See Transfer.relation.
  CONDITION_FLAGS,
} Condition;

typedef struct Transfer {
  uint8_t kind, condition;
  uint8_t relation; // of CONDITION_FLAGS: what it means after a subtraction, or CONDITION_UNKNOWN
  uint8_t link;
  Source target; // SOURCE_NONE if the access loads it
  int32_t offset;
} Transfer;

// What registers and memory do not show.
typedef enum Effect {
  EFFECT_NONE,
  EFFECT_NO_OPERATION, // it is there to take time or room
  EFFECT_UNFOLLOWED,   // on registers that have no bit in Registers, such as floating-point ones
  EFFECT_PREDICATE,    // it makes the instructions after it conditional
  EFFECT_SYSTEM,       // barriers, sleep, interrupt masks and control registers
} Effect;

typedef struct Operation {
  uint8_t size; // in bytes; zero if the bytes are no instruction that the target knows
  uint8_t effect;
  bool is_predicated; // an earlier instruction decides whether any of this happens
  Registers reads;    // what may keep its value is in both sets
  Registers writes;

  // result = sources[0] OPERATOR sources[1]. A comparison has an operator and no result.
  uint8_t operator;
  uint8_t bits;   // of the computation; a result wider than a register goes on into the next ones
  uint8_t result; // a narrower result is extended by its sign, as in RV64's addw
  Source sources[2];

  MemoryOperand memory;
  Transfer transfer;

  bool has_unknown_stack_change;
  int32_t stack_change; // of a call, without the return address that the callee pops again
} Operation;

// An emulator that runs one instruction, as check.c needs it. Each target has a file that fills it
// in.
#pragma once

#include "base/bytes.h"
#include "code/operation.h"

enum { MAX_REGISTERS = 64, MAX_TOUCHES = 128 };

// Registers are numbered as in an Operation, and a flag is 0 or 1.
typedef struct State {
  uint64_t registers[MAX_REGISTERS];
  uint64_t others; // after a step, a digest of the registers that have no number, if there are any
} State;

// A byte of memory that was read, or written with `value`.
typedef struct Touch {
  uint64_t address;
  bool is_store;
  uint8_t value;
} Touch;

typedef struct Outcome {
  bool has_trapped; // then nothing else is set
  State state;
  uint64_t next_pc;
  unsigned touch_count;
  Touch touches[MAX_TOUCHES];
} Outcome;

typedef struct Range {
  uint64_t start, size;
} Range;

typedef struct Machine {
  unsigned register_bits, address_bits, stack_pointer;
  Registers registers; // all that a State has, flags included
  Registers flags, carry;
  bool borrows_if_clear;
  unsigned return_address_size; // that a call pushes, if it does
  unsigned code_unit;           // the bytes for each 1 in a register that points at code
  unsigned code_mark;           // what such a register has to have set, as Thumb's bit 0

  // Base registers are made to point into `data`, and jumps to lead into `landing`.
  Range data, landing;
  Bytes comparison; // a subtraction of two registers that sets the flags, if there are any

  void (*describe)(Bytes code, Operation *operation);
  // Optional. Whether the emulator is known not to run this instruction as a core does.
  bool (*declines)(Bytes code, const Operation *operation);
  // Optional. Makes a random state one that the core can be in.
  void (*adjust)(State *state);
  // Puts the code in memory, where it stays until the next call but one, and returns its address.
  // A skip has to find an instruction of two bytes after it.
  uint64_t (*place)(Bytes code);
  // Leaves memory as it was. Only accesses to SPACE_DATA are touches.
  void (*step)(uint64_t pc, const State *state, Outcome *outcome);
  // False if there is no memory there. That includes the addresses of registers.
  bool (*peek)(AddressSpace space, uint64_t address, uint8_t *value);
} Machine;

Machine open_machine(const char *name);

// From check.c. The sequence is the same in every run.
uint64_t random_bits(void);
void note_touch(Outcome *outcome, Touch touch);

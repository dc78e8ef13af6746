// The AVR instructions that the linker recognises and writes. Each test takes the first word.
#pragma once

#include "base/bytes.h"

enum {
  OP_NOP = 0x0000,
  OP_MOVW = 0x0100,
  OP_SBC = 0x0800,
  OP_EOR = 0x2400,
  OP_LDD_Z = 0x8000,
  OP_LDD_Y = 0x8008,
  OP_POP = 0x900f,
  OP_PUSH = 0x920f,
  OP_IJMP = 0x9409,
  OP_JMP = 0x940c,
  OP_CALL = 0x940e,
  OP_SEI = 0x9478,
  OP_CLI = 0x94f8,
  OP_RET = 0x9508,
  OP_RETI = 0x9518,
  OP_SLEEP = 0x9588,
  OP_ADIW = 0x9600,
  OP_OUT = 0xb800,
  OP_RJMP = 0xc000,
  OP_RCALL = 0xd000,
  OP_LDI = 0xe000,
};

// The lower register of each pointer. The stack pointer's number is only for sets of registers.
enum { REGISTER_X = 26, REGISTER_Y = 28, REGISTER_Z = 30, REGISTER_SP = 40 };

enum { STORE_BIT = 0x0200 }; // turns a load into a store

// The bits of a branch that hold its distance, and the one that inverts its condition.
enum { BRANCH_DISTANCE = 0x03f8, BRANCH_INVERTS = 0x0400 };

static inline bool is_push(uint16_t word) { return (word & 0xfe0f) == OP_PUSH; }
static inline bool is_pop(uint16_t word) { return (word & 0xfe0f) == OP_POP; }
static inline bool is_jmp(uint16_t word) { return (word & 0xfe0e) == OP_JMP; }
static inline bool is_call(uint16_t word) { return (word & 0xfe0e) == OP_CALL; }
static inline bool is_rjmp(uint16_t word) { return (word & 0xf000) == OP_RJMP; }
static inline bool is_rcall(uint16_t word) { return (word & 0xf000) == OP_RCALL; }
static inline bool is_branch(uint16_t word) { return (word & 0xf800) == 0xf000; }
static inline bool is_lds_or_sts(uint16_t word) { return (word & 0xfc0f) == 0x9000; }

// mov and movw.
static inline bool is_move(uint16_t word) {
  return (word & 0xfc00) == 0x2c00 || (word & 0xff00) == OP_MOVW;
}

// Of an instruction with two full register fields.
static inline bool names_one_register(uint16_t word) {
  return bits(word, 8, 4) == (bits(word, 9, 9) << 4 | bits(word, 3, 0));
}

// eor of a register with itself.
static inline bool is_clear(uint16_t word) {
  return (word & 0xfc00) == 0x2400 && names_one_register(word);
}

// cpse; sbic and sbis; sbrc and sbrs.
static inline bool is_skip(uint16_t word) {
  return (word & 0xfc00) == 0x1000 || (word & 0xfd00) == 0x9900 || (word & 0xfc08) == 0xfc00;
}

// Of ldi, subi, cpi and the like.
static inline uint8_t immediate_of(uint16_t word) { return bits(word, 11, 8) << 4 | (word & 15); }

// Of adiw and sbiw.
static inline unsigned pair_immediate_of(uint16_t word) {
  return bits(word, 7, 6) << 4 | (word & 15);
}

// Of ldd and std.
static inline unsigned displacement_of(uint16_t word) {
  return bits(word, 13, 13) << 5 | bits(word, 11, 10) << 3 | bits(word, 2, 0);
}

// Of in and out.
static inline unsigned port_of(uint16_t word) { return bits(word, 10, 9) << 4 | (word & 15); }
// Of sbi, cbi, sbic and sbis.
static inline unsigned bit_port_of(uint16_t word) { return bits(word, 7, 3); }

// Of the reduced core's lds and sts, which reach from 0x40 to 0xbf.
static inline unsigned short_address_of(uint16_t word) {
  return (word & 0x100 ? 0x40 : 0x80) | bits(word, 10, 9) << 4 | (word & 15);
}

// Of jmp and call, in bytes.
static inline uint32_t absolute_target(uint16_t word, uint16_t second_word) {
  return (bits(word, 8, 4) << 17 | bits(word, 0, 0) << 16 | second_word) << 1;
}

static inline uint16_t encode_ldi(unsigned number, uint8_t value) {
  return OP_LDI | (value >> 4) << 8 | (number - 16) << 4 | (value & 15);
}

// ldd, or std with STORE_BIT.
static inline uint16_t encode_displaced(uint16_t opcode, unsigned number, unsigned displacement) {
  return opcode | number << 4 | bits(displacement, 5, 5) << 13 | bits(displacement, 4, 3) << 10 |
         bits(displacement, 2, 0);
}

// ijmp for icall, and eijmp for eicall.
static inline uint16_t indirect_jump_for(uint16_t call) { return OP_IJMP | (call & 0x10); }

static inline uint32_t instruction_size(uint16_t word) {
  return is_jmp(word) || is_call(word) || is_lds_or_sts(word) ? 4 : 2;
}

// In bytes from the end of an rjmp, an rcall or a conditional branch.
static inline int64_t relative_distance(uint16_t word) {
  return 2 * (is_branch(word) ? sign_extend(bits(word, 9, 3), 7) : sign_extend(word, 12));
}

static inline void store_jmp_or_call(uint8_t *place, uint16_t opcode, uint64_t target) {
  store16(place, opcode | bits(target, 22, 18) << 4 | bits(target, 17, 17));
  store16(place + 2, target >> 1);
}

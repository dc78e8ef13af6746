// The AVR instructions that the linker recognises and writes, from the instruction set manual.
//
// Each function takes or gives an instruction's first word. Code outside this folder may compare a
// word with a whole instruction, such as OP_RET, but takes words apart and builds them only through
// these functions. An encoder drops the bits of an operand that its field cannot hold.
#pragma once

#include "base/bytes.h"

// Those that have operands have zeros in their place.
enum {
  OP_NOP = 0x0000,
  OP_MOVW = 0x0100,
  OP_SBC = 0x0800,
  OP_ADD = 0x0c00,
  OP_SUB = 0x1800,
  OP_ADC = 0x1c00,
  OP_EOR = 0x2400,
  OP_OR = 0x2800,
  OP_MOV = 0x2c00,
  OP_SBCI = 0x4000,
  OP_SUBI = 0x5000,
  OP_LDD_Z = 0x8000,
  OP_LDD_Y = 0x8008,
  OP_POP = 0x900f,
  OP_PUSH = 0x920f,
  OP_IJMP = 0x9409,
  OP_JMP = 0x940c,
  OP_CALL = 0x940e,
  OP_EIJMP = 0x9419,
  OP_SEI = 0x9478,
  OP_CLI = 0x94f8,
  OP_RET = 0x9508,
  OP_RETI = 0x9518,
  OP_SLEEP = 0x9588,
  OP_ADIW = 0x9600,
  OP_SBIW = 0x9700,
  OP_IN = 0xb000,
  OP_OUT = 0xb800,
  OP_RJMP = 0xc000,
  OP_RCALL = 0xd000,
  OP_LDI = 0xe000,
  OP_BREQ = 0xf001,
  OP_BRNE = 0xf401,
  OP_INVALID = 0xffff,
};

// The lower register of each pointer. The stack pointer's number is only for sets of registers.
enum { REGISTER_X = 26, REGISTER_Y = 28, REGISTER_Z = 30, REGISTER_SP = 40 };

enum { STORE_BIT = 0x0200 }; // turns a load into a store

// The bits of a branch that hold its distance, and the one that inverts its condition.
enum { BRANCH_DISTANCE = 0x03f8, BRANCH_INVERTS = 0x0400 };

// Kinds of instruction

static inline bool is_push(uint16_t word) { return (word & 0xfe0f) == OP_PUSH; }
static inline bool is_pop(uint16_t word) { return (word & 0xfe0f) == OP_POP; }
static inline bool is_jmp(uint16_t word) { return (word & 0xfe0e) == OP_JMP; }
static inline bool is_call(uint16_t word) { return (word & 0xfe0e) == OP_CALL; }
static inline bool is_rjmp(uint16_t word) { return (word & 0xf000) == OP_RJMP; }
static inline bool is_rcall(uint16_t word) { return (word & 0xf000) == OP_RCALL; }
static inline bool is_branch(uint16_t word) { return (word & 0xf800) == 0xf000; }
static inline bool is_lds_or_sts(uint16_t word) { return (word & 0xfc0f) == 0x9000; }
static inline bool is_ldi(uint16_t word) { return (word & 0xf000) == OP_LDI; }
static inline bool is_or(uint16_t word) { return (word & 0xfc00) == OP_OR; }
static inline bool is_sbiw(uint16_t word) { return (word & 0xff00) == OP_SBIW; }
// Only the reduced core has these, in place of ldd and std.
static inline bool is_short_lds_or_sts(uint16_t word) { return (word & 0xf000) == 0xa000; }

// This is mov or movw.
static inline bool is_move(uint16_t word) {
  return (word & 0xfc00) == OP_MOV || (word & 0xff00) == OP_MOVW;
}

// The instruction has to have two full register fields.
static inline bool names_one_register(uint16_t word) {
  return bits(word, 8, 4) == (bits(word, 9, 9) << 4 | bits(word, 3, 0));
}

// This is eor of a register with itself.
static inline bool is_clear(uint16_t word) {
  return (word & 0xfc00) == OP_EOR && names_one_register(word);
}

// This is cpse, sbic, sbis, sbrc or sbrs.
static inline bool is_skip(uint16_t word) {
  return (word & 0xfc00) == 0x1000 || (word & 0xfd00) == 0x9900 || (word & 0xfc08) == 0xfc00;
}

// Tells eijmp and eicall from ijmp and icall.
static inline bool takes_bank_from_eind(uint16_t word) { return word & 0x10; }

static inline uint32_t instruction_size(uint16_t word) {
  return is_jmp(word) || is_call(word) || is_lds_or_sts(word) ? 4 : 2;
}

// Fields, each with a function that reads it and one that replaces it

static inline uint16_t with_field(uint16_t word, uint16_t mask, uint32_t field) {
  return (uint16_t)((word & ~mask) | (field & mask));
}

// The immediate of ldi, subi, cpi and the like.
static inline uint8_t immediate_of(uint16_t word) { return bits(word, 11, 8) << 4 | (word & 15); }
static inline uint16_t with_immediate(uint16_t word, uint32_t value) {
  return with_field(word, 0x0f0f, bits(value, 7, 4) << 8 | bits(value, 3, 0));
}

// The immediate of adiw and sbiw.
static inline unsigned pair_immediate_of(uint16_t word) {
  return bits(word, 7, 6) << 4 | (word & 15);
}
static inline uint16_t with_pair_immediate(uint16_t word, uint32_t value) {
  return with_field(word, 0x00cf, bits(value, 5, 4) << 6 | bits(value, 3, 0));
}

// The displacement of ldd and std.
static inline unsigned displacement_of(uint16_t word) {
  return bits(word, 13, 13) << 5 | bits(word, 11, 10) << 3 | bits(word, 2, 0);
}
static inline uint16_t with_displacement(uint16_t word, uint32_t value) {
  return with_field(word, 0x2c07,
                    bits(value, 5, 5) << 13 | bits(value, 4, 3) << 10 | bits(value, 2, 0));
}

// The port of in and out.
static inline unsigned port_of(uint16_t word) { return bits(word, 10, 9) << 4 | (word & 15); }
static inline uint16_t with_port(uint16_t word, uint32_t port) {
  return with_field(word, 0x060f, bits(port, 5, 4) << 9 | bits(port, 3, 0));
}

// The port of sbi, cbi, sbic and sbis.
static inline unsigned bit_port_of(uint16_t word) { return bits(word, 7, 3); }
static inline uint16_t with_bit_port(uint16_t word, uint32_t port) {
  return with_field(word, 0x00f8, port << 3);
}

// The address of the reduced core's lds and sts, which is from 0x40 to 0xbf.
static inline unsigned short_address_of(uint16_t word) {
  return (word & 0x100 ? 0x40 : 0x80) | bits(word, 10, 9) << 4 | (word & 15);
}
static inline uint16_t with_short_address(uint16_t word, uint32_t address) {
  return with_field(word, 0x070f,
                    bits(address, 5, 4) << 9 | bits(address, 6, 6) << 8 | bits(address, 3, 0));
}

// The distance in bytes from the end of an rjmp, an rcall or a conditional branch.
static inline int64_t relative_distance(uint16_t word) {
  return 2 * (is_branch(word) ? sign_extend(bits(word, 9, 3), 7) : sign_extend(word, 12));
}
static inline uint16_t with_jump_distance(uint16_t word, int64_t distance) {
  return with_field(word, 0x0fff, bits((uint64_t)distance, 12, 1));
}
static inline uint16_t with_branch_distance(uint16_t word, int64_t distance) {
  return with_field(word, BRANCH_DISTANCE, bits((uint64_t)distance, 7, 1) << 3);
}

// The target in bytes of jmp and call.
static inline uint32_t absolute_target(uint16_t word, uint16_t second_word) {
  return (bits(word, 8, 4) << 17 | bits(word, 0, 0) << 16 | second_word) << 1;
}
static inline void store_jmp_or_call(uint8_t *place, uint16_t word, uint64_t target) {
  store16(place, with_field(word, 0x01f1, bits(target, 22, 18) << 4 | bits(target, 17, 17)));
  store16(place + 2, target >> 1);
}

// Returns what adiw or sbiw adds, or zero for any other instruction.
static inline int pair_addend_of(uint16_t word) {
  int amount = (int)pair_immediate_of(word);
  return is_sbiw(word) ? -amount : (word & 0xff00) == OP_ADIW ? amount : 0;
}

// Whole instructions

// The opcode is that of push, pop or another instruction with one full register field.
static inline uint16_t encode_one(uint16_t opcode, unsigned rd) {
  return with_field(opcode, 0x01f0, rd << 4);
}
static inline uint16_t encode_two(uint16_t opcode, unsigned rd, unsigned rr) {
  return with_field(encode_one(opcode, rd), 0x020f, (rr & 16) << 5 | (rr & 15));
}
// The opcode is that of ldi, subi or the like, and the register is from r16 on.
static inline uint16_t encode_immediate(uint16_t opcode, unsigned rd, uint8_t value) {
  return with_immediate(with_field(opcode, 0x00f0, rd << 4), value);
}
static inline uint16_t encode_ldi(unsigned rd, uint8_t value) {
  return encode_immediate(OP_LDI, rd, value);
}
static inline uint16_t encode_in(unsigned rd, unsigned port) {
  return with_port(encode_one(OP_IN, rd), port);
}
static inline uint16_t encode_out(unsigned port, unsigned rr) {
  return with_port(encode_one(OP_OUT, rr), port);
}
static inline uint16_t encode_movw(unsigned rd, unsigned rr) {
  return with_field(OP_MOVW, 0x00ff, rd / 2 << 4 | rr / 2);
}

// This gives adiw, or sbiw for a negative addend.
static inline uint16_t encode_pair_step(unsigned rd, int addend) {
  return with_pair_immediate(with_field(addend < 0 ? OP_SBIW : OP_ADIW, 0x0030, rd / 2 << 4),
                             (uint32_t)(addend < 0 ? -addend : addend));
}

// The pointer is Y or Z.
static inline uint16_t encode_ldd(unsigned rd, unsigned pointer, unsigned displacement) {
  return with_displacement(encode_one(pointer == REGISTER_Y ? OP_LDD_Y : OP_LDD_Z, rd),
                           displacement);
}

// This gives the ldd or std that moves the same register as an ld, st, lds or sts.
static inline uint16_t as_displaced(uint16_t access, unsigned pointer, unsigned displacement) {
  return encode_ldd(bits(access, 8, 4), pointer, displacement) | (access & STORE_BIT);
}

// Whether the code is that branch, with any distance.
static inline bool is_same_branch(uint32_t code, uint16_t branch) {
  return !((code ^ branch) & ~(uint32_t)BRANCH_DISTANCE);
}

static inline uint16_t inverted_branch(uint16_t branch) { return branch ^ BRANCH_INVERTS; }

// This gives ijmp for icall, and eijmp for eicall.
static inline uint16_t indirect_jump_for(uint16_t call) { return OP_IJMP | (call & 0x10); }

// The Thumb decoder: what one instruction of ARMv6-M, ARMv7-M, ARMv7E-M or ARMv8-M does.
//
// Floating-point registers and the Q and GE flags have no bit in a register set, since nothing that
// the linker adds touches them. An instruction that uses them has EFFECT_UNFOLLOWED.
//
// The PC is in no register set either. Each use of it that is understood becomes a SOURCE_PC or a
// transfer, and any other makes the instruction unknown. When a list is loaded into the PC, the
// access has one word more than it has registers, and that last word is the target.
#pragma once

#include "arch/arm/isa/thumb.h"
#include "code/operation.h"

// A register set has one bit for each core register, and these for the flags.
enum {
  THUMB_N = 1 << 16,
  THUMB_Z = 1 << 17,
  THUMB_C = 1 << 18,
  THUMB_V = 1 << 19,
  THUMB_NZ = THUMB_N | THUMB_Z,
  THUMB_FLAGS = THUMB_NZ | THUMB_C | THUMB_V,
};

static inline uint32_t thumb_register(unsigned number) { return 1U << number; }

// The size is zero for what is undefined, unpredictable, new in ARMv8.1-M or a coprocessor's.
//
// Within an IT block, 16-bit arithmetic leaves the flags alone. The description is then of what the
// instruction does if it runs, since its code does not tell which flags decide that.
void thumb_describe(uint32_t code, bool in_it_block, Operation *operation);

// clang's stand-in for tbb and tbh on ARMv6-M is four instructions, which only make sense as one:
// `add rn, pc; ldrb rn, [rn, #4]; lsls rn, #1; add pc, rn`. False if the bytes are something else.
enum { THUMB_INLINE_SWITCH_SIZE = 8 };
bool thumb_describe_inline_switch(const uint8_t *bytes, Operation *operation);

// What one RISC-V instruction does, whatever its place and its relocation.
//
// Registers x1 to x31 are bits 1 to 31 of a set. Floating-point registers are not followed.
#pragma once

#include "arch/riscv/isa/encoding.h"
#include "code/operation.h"

// What a core lacks may be another extension's encoding, or work on a pair of registers.
typedef struct RiscvCore {
  bool is_64bit;
  bool has_float, has_double; // in registers and encodings of their own
} RiscvCore;

// Describes the instruction at the front. Returns its 32-bit form, which is zero if it is unknown,
// and also for c.unimp, whose bits are all zero.
uint32_t riscv_describe(RiscvCore core, Bytes bytes, Operation *operation);
// The same for a 32-bit form.
void riscv_describe_word(RiscvCore core, uint32_t word, Operation *operation);
// Puts `value` in place of the immediate of the word that `operation` describes.
void riscv_replace_immediate(uint32_t word, Source value, Operation *operation);

// What one AVR instruction does, whatever its place and its relocation.
//
// Addresses are given to 16 bits, without the banks that EIND and RAMPD to RAMPZ choose on large
// devices. Only `elpm` says that more is added, since programs change its bank all the time.
// The carry of a stepping pointer into its bank is not shown.
#pragma once

#include "arch/avr/isa/encoding.h"
#include "code/operation.h"

// In a set of registers, r0 to r31 are followed by the bits of SREG, and then by SPL and SPH.
#define FLAG_C (1ULL << 32)
#define FLAG_Z (1ULL << 33)
#define FLAG_N (1ULL << 34)
#define FLAG_V (1ULL << 35)
#define FLAG_S (1ULL << 36)
#define FLAG_H (1ULL << 37)
#define FLAG_T (1ULL << 38)
#define FLAG_I (1ULL << 39)
#define ALL_FLAGS (0xffULL << 32)
#define POINTER_X (3ULL << REGISTER_X)
#define POINTER_Y (3ULL << REGISTER_Y)
#define POINTER_Z (3ULL << REGISTER_Z)
#define STACK_POINTER (3ULL << REGISTER_SP)

// The I/O addresses of the processor's own registers.
enum { PORT_SPL = 0x3d, PORT_SPH = 0x3e, PORT_SREG = 0x3f };

// The families differ in no other way that a description shows. An instruction that a family lacks
// is described all the same, unless the family has another use for its encoding.
typedef enum AvrCore {
  CORE_CLASSIC, // r0 to r31 are the first 32 bytes of the data space, and the ports follow
  CORE_XMEGA,   // the ports come first
  CORE_REDUCED, // likewise, and lds and sts take one word
} AvrCore;

// The address of port 0 in the data space.
static inline int32_t avr_port_base(AvrCore core) { return core == CORE_CLASSIC ? 32 : 0; }

// `code` has the first word in its lower half. An access at a constant address shows its effect on
// the registers that lie there, such as SREG. An access through a pointer does not.
void avr_describe(AvrCore core, uint32_t code, Operation *operation);
// The same with `value` in place of the instruction's immediate, address or displacement.
void avr_describe_with(AvrCore core, uint32_t code, Source value, Operation *operation);

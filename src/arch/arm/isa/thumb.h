// The immediate fields of Thumb instructions. A 32-bit instruction is handled as one number with
// its first halfword on top, as the architecture manual prints it. Offsets count from the PC, which
// is the instruction's address plus 4.
#pragma once

#include "base/bytes.h"

enum { THUMB_PC_BIAS = 4, THUMB_ALWAYS = 14 };

// The opcodes of the 32-bit instructions that take a shifted register or a constant.
enum { THUMB_AND, THUMB_BIC, THUMB_ORR, THUMB_ORN, THUMB_EOR };
enum { THUMB_ADD = 8, THUMB_ADC = 10, THUMB_SBC, THUMB_SUB = 13, THUMB_RSB };

#define THUMB_NOP 0xbf00U
#define THUMB_NOP_W 0xf3af8000U
#define THUMB_MOV_R8_R8 0x46c0U // the no-op of cores before Cortex-M
#define THUMB_B 0xe000U
#define THUMB_B_COND 0xd000U
#define THUMB_B_W 0xf0009000U
#define THUMB_B_COND_W 0xf0008000U
#define THUMB_BX 0x4700U
#define THUMB_BL 0xf000d000U

static inline bool thumb_is_wide(uint32_t first_half) { return first_half >= 0xe800; }
static inline unsigned thumb_size(uint32_t code) { return code > UINT16_MAX ? 4 : 2; }

static inline uint32_t thumb_load32(const uint8_t *p) {
  return (uint32_t)load16(p) << 16 | load16(p + 2);
}

// An instruction of either length.
static inline uint32_t thumb_code_at(const uint8_t *p) {
  return thumb_is_wide(load16(p)) ? thumb_load32(p) : load16(p);
}

static inline void thumb_store32(uint8_t *p, uint32_t code) {
  store16(p, code >> 16);
  store16(p + 2, code);
}

// What literal loads and `adr` count from.
static inline uint64_t thumb_literal_base(uint64_t address) {
  return (address + THUMB_PC_BIAS) & ~(uint64_t)3;
}

// bl and b.w
static inline int32_t thumb_offset24(uint32_t code) {
  uint32_t sign = bits(code, 26, 26);
  uint32_t i1 = bits(code, 13, 13) == sign, i2 = bits(code, 11, 11) == sign;
  return (int32_t)sign_extend(
      sign << 24 | i1 << 23 | i2 << 22 | bits(code, 25, 16) << 12 | bits(code, 10, 0) << 1, 25);
}

static inline uint32_t thumb_with_offset24(uint32_t code, int64_t offset) {
  uint32_t sign = bits(offset, 24, 24);
  uint32_t j1 = bits(offset, 23, 23) == sign, j2 = bits(offset, 22, 22) == sign;
  return (code & 0xf800d000) | sign << 26 | bits(offset, 21, 12) << 16 | j1 << 13 | j2 << 11 |
         bits(offset, 11, 1);
}

// b<cond>.w
static inline int32_t thumb_offset19(uint32_t code) {
  return (int32_t)sign_extend(bits(code, 26, 26) << 20 | bits(code, 11, 11) << 19 |
                                  bits(code, 13, 13) << 18 | bits(code, 21, 16) << 12 |
                                  bits(code, 10, 0) << 1,
                              21);
}

static inline uint32_t thumb_with_offset19(uint32_t code, int64_t offset) {
  return (code & 0xfbc0d000) | bits(offset, 20, 20) << 26 | bits(offset, 17, 12) << 16 |
         bits(offset, 18, 18) << 13 | bits(offset, 19, 19) << 11 | bits(offset, 11, 1);
}

// b and b<cond>
static inline int32_t thumb_offset11(uint32_t code) { return (int32_t)sign_extend(code, 11) * 2; }
static inline int32_t thumb_offset8(uint32_t code) { return (int32_t)sign_extend(code, 8) * 2; }

// cbz and cbnz
static inline uint32_t thumb_offset6(uint32_t code) {
  return bits(code, 9, 9) << 6 | bits(code, 7, 3) << 1;
}

static inline uint32_t thumb_with_offset6(uint32_t code, int64_t offset) {
  return (code & 0xfd07) | bits(offset, 6, 6) << 9 | bits(offset, 5, 1) << 3;
}

// addw, subw and adr.w
static inline uint32_t thumb_immediate12(uint32_t code) {
  return bits(code, 26, 26) << 11 | bits(code, 14, 12) << 8 | bits(code, 7, 0);
}

static inline uint32_t thumb_with_immediate12(uint32_t code, uint64_t value) {
  return (code & 0xfbff8f00) | bits(value, 11, 11) << 26 | bits(value, 10, 8) << 12 |
         bits(value, 7, 0);
}

// The constant that those twelve bits stand for in the other 32-bit arithmetic.
static inline uint32_t thumb_modified_immediate(uint32_t code) {
  static const uint32_t repeats[] = {1, 0x00010001, 0x01000100, 0x01010101};
  uint32_t field = thumb_immediate12(code);
  if (field < 0x400) return bits(field, 7, 0) * repeats[field >> 8];
  return (0x80 | bits(field, 6, 0)) << (32 - (field >> 7));
}

// The distance of a shift, or the lowest bit of a bit field.
static inline uint32_t thumb_immediate5(uint32_t code) {
  return bits(code, 14, 12) << 2 | bits(code, 7, 6);
}

// mrs and msr
static inline bool thumb_moves_special_register(uint32_t code) {
  return (code & 0xfffff000) == 0xf3ef8000 || (code & 0xfff0f300) == 0xf3808000;
}

// movw and movt
static inline uint32_t thumb_immediate16(uint32_t code) {
  return bits(code, 19, 16) << 12 | thumb_immediate12(code);
}

static inline uint32_t thumb_with_immediate16(uint32_t code, uint64_t value) {
  return thumb_with_immediate12(code & 0xfff0ffff, value) | bits(value, 15, 12) << 16;
}

// adr.w is an addw or a subw from the PC.
#define THUMB_ADR_SUBTRACTS 0x00a00000U

static inline int32_t thumb_adr_offset(uint32_t code) {
  int32_t size = (int32_t)thumb_immediate12(code);
  return code & THUMB_ADR_SUBTRACTS ? -size : size;
}

static inline uint32_t thumb_with_adr_offset(uint32_t code, int64_t offset) {
  return offset < 0 ? thumb_with_immediate12(code | THUMB_ADR_SUBTRACTS, -offset)
                    : thumb_with_immediate12(code & ~THUMB_ADR_SUBTRACTS, offset);
}

// 32-bit literal loads keep a size and a direction.
#define THUMB_LOAD_ADDS 0x00800000U

static inline int32_t thumb_load_offset(uint32_t code) {
  int32_t size = (int32_t)bits(code, 11, 0);
  return code & THUMB_LOAD_ADDS ? size : -size;
}

static inline uint32_t thumb_with_load_offset(uint32_t code, int64_t offset) {
  code &= ~(THUMB_LOAD_ADDS | 0xfff);
  return offset < 0 ? code | bits(-offset, 11, 0) : code | THUMB_LOAD_ADDS | bits(offset, 11, 0);
}

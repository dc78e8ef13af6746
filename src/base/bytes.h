// Little-endian fields and bit arithmetic.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Bytes {
  const uint8_t *data;
  size_t size;
} Bytes;

static inline uint16_t load16(const uint8_t *p) { return (uint16_t)(p[0] | p[1] << 8); }
static inline uint32_t load32(const uint8_t *p) {
  return load16(p) | (uint32_t)load16(p + 2) << 16;
}
static inline uint64_t load64(const uint8_t *p) {
  return load32(p) | (uint64_t)load32(p + 4) << 32;
}

static inline uint64_t load_le(const uint8_t *p, size_t size) {
  uint64_t value = 0;
  while (size--) value = value << 8 | p[size];
  return value;
}

static inline void store16(uint8_t *p, uint64_t value) {
  p[0] = (uint8_t)value;
  p[1] = (uint8_t)(value >> 8);
}

static inline void store32(uint8_t *p, uint64_t value) {
  store16(p, value);
  store16(p + 2, value >> 16);
}

static inline void store64(uint8_t *p, uint64_t value) {
  store32(p, value);
  store32(p + 4, value >> 32);
}

static inline void store_le(uint8_t *p, size_t size, uint64_t value) {
  for (size_t i = 0; i < size; i++, value >>= 8) p[i] = (uint8_t)value;
}

// Bits high down to low of a value, as a number.
static inline uint32_t bits(uint64_t value, unsigned high, unsigned low) {
  return (uint32_t)(value >> low & ((2ULL << (high - low)) - 1));
}

static inline int64_t sign_extend(uint64_t value, unsigned width) {
  return (int64_t)(value << (64 - width)) >> (64 - width);
}

static inline bool fits_signed(int64_t value, unsigned width) {
  return sign_extend((uint64_t)value, width) == value;
}

static inline bool is_power_of_two(uint64_t value) { return value && !(value & (value - 1)); }

// The alignment is a power of two.
static inline uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

// Whether [offset, offset + size) lies within total bytes, without overflow.
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t total) {
  return offset <= total && size <= total - offset;
}

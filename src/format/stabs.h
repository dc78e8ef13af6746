// Stabs, which avr-gcc writes for plain -g.
//
// Each unit starts with a header entry that counts its entries and the bytes of its strings. Within
// a function, the values of lines and brackets are distances from the function's start.
#pragma once

#include "base/bytes.h"

enum { STAB_SIZE = 12, STAB_TYPE_AT = 4, STAB_DESCRIPTION_AT = 6, STAB_VALUE_AT = 8 };

enum {
  STAB_HEADER = 0x00,
  STAB_FUNCTION = 0x24, // without a name it ends the function, and its value is the size
  STAB_LINE = 0x44,
  STAB_SOURCE = 0x64, // without a name it ends the file
  STAB_LOCAL = 0x80,
  STAB_BEGIN_INCLUDE = 0x82,
  STAB_INCLUDED_SOURCE = 0x84,
  STAB_END_INCLUDE = 0xa2,
  STAB_OPEN_BRACKET = 0xc0,
  STAB_CLOSE_BRACKET = 0xe0,
};

typedef struct Stab {
  size_t at;
  const char *text;
  uint8_t type;
  uint16_t description;
  uint32_t value;
} Stab;

typedef struct StabReader {
  Bytes entries, strings;
  size_t at;
  uint64_t unit_strings, next_unit_strings;
} StabReader;

// False at the end. A string that is out of bounds reads as empty.
bool stabs_next(StabReader *in, Stab *stab);

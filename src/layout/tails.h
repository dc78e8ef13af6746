// Finds the strings that are the tail of another.
#pragma once

#include "model/section.h"

typedef struct Constant {
  const uint8_t *bytes;
  Section *home;
  uint32_t size, alignment, home_offset;
  uint32_t within; // the constant whose last bytes serve for this one, or 0
} Constant;

// Sets `within` among those from 1 up to `end`. The alignment is their sections'.
void share_tails(Constant *constants, uint32_t end, uint64_t alignment);

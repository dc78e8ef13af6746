// Local search for a better order of units. See refine.c.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

enum { NO_UNIT = UINT32_MAX };

typedef struct CallEnd {
  uint64_t offset; // within the unit; an address for NO_UNIT
  uint32_t unit;
} CallEnd;

// A call or jump that saves some bytes if its ends are within reach.
typedef struct ShortCall {
  CallEnd ends[2];
  uint32_t reach, saving;
} ShortCall;

typedef VEC(ShortCall) CallList;

// Unit 0 stays first, at `start`.
typedef struct Lineup {
  uint64_t start;
  VEC(uint32_t) sizes; // by unit
  CallList calls;      // never within one unit
  uint32_t *order;     // the units
} Lineup;

// Returns what the calls save in this order.
uint64_t lineup_saving(const Lineup *lineup);
// Changes the order, and returns what the calls then save.
uint64_t refine_lineup(Lineup *lineup, size_t threads);

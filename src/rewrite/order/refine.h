// Improves an order by moving single units to where most of their own calls are in reach.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

enum { NO_UNIT = UINT32_MAX };

typedef struct End {
  uint64_t offset; // in the unit, or without one an address
  uint32_t unit;
} End;

// One that has a short form.
typedef struct Call {
  End ends[2];
  uint32_t reach, saving;
} Call;

typedef VEC(Call) CallList;

// Unit 0 stays first, at `start`.
typedef struct Lineup {
  uint64_t start;
  VEC(uint32_t) sizes; // by unit
  CallList calls;      // never within one unit
  uint32_t *order;     // the units
} Lineup;

// What the calls save in this order.
uint64_t lineup_saving(const Lineup *lineup);
// Returns that for the order which it leaves.
uint64_t refine_lineup(Lineup *lineup, size_t threads);

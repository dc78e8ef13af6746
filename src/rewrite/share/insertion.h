// The places where a shared body may go.
#pragma once

#include "analysis/analysis.h"

typedef struct InsertionPoint {
  uint32_t group;
  uint64_t address;
  const Code *after;
} InsertionPoint;

typedef VEC(InsertionPoint) InsertionList;

// The list is sorted by group, and then by estimated address.
InsertionList find_insertion_points(const Program *program, Arena *arena);
// Returns the last point in the group that is not past the address, or failing that the next one,
// or NULL. The search starts from `near`, if there is one.
const InsertionPoint *point_before(const InsertionList *points, const InsertionPoint *near,
                                   uint32_t group, uint64_t address);

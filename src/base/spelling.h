// Finds what a mistyped name was meant to be.
#pragma once

#include <stdbool.h>

// Start one as `NearMiss miss = {.typed = name}`.
typedef struct NearMiss {
  const char *typed;
  const char *best; // NULL while nothing is close enough
  unsigned distance;
} NearMiss;

// Returns whether the candidate is the closest so far. Of equally close ones, the first wins.
bool near_miss_offer(NearMiss *miss, const char *candidate);

#pragma once

#include <stdint.h>

#include "base/vec.h"

// Nodes that should end up close together.
typedef struct Affinity {
  VEC(uint32_t) members;
  uint32_t weight;
} Affinity;

typedef VEC(Affinity) AffinityList;

// Each node's position in an order that keeps affinities together, down to parts of `least` bytes.
uint32_t *bisect(Arena *arena, const uint32_t *sizes, size_t count, const AffinityList *affinities,
                 uint64_t least);

#pragma once

#include <stdint.h>

#include "base/vec.h"

// Nodes that should end up close together.
typedef struct Affinity {
  uint32_t *members;
  uint32_t count, weight;
} Affinity;

typedef VEC(Affinity) AffinityList;

typedef struct Graph {
  const uint32_t *sizes; // by node
  size_t count;
  AffinityList affinities;
} Graph;

// Lists the nodes in an order that keeps affinities together, down to parts of `least` bytes.
void bisect(const Graph *graph, uint64_t least, size_t threads, uint32_t *order);

// Finds which nodes of a graph cannot be told apart by following labelled arcs, by Hopcroft's
// method.
#pragma once

#include "base/vec.h"

// No two arcs from one node have the same label.
typedef struct Arc {
  uint32_t from, to, label;
} Arc;

typedef VEC(Arc) ArcList;

// Splits the nodes' classes until, within each, the arcs of one label all lead into one class. The
// numbers of classes are below `count`, before and after.
void refine_partition(uint32_t *classes, size_t count, ArcList arcs);

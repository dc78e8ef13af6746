// Lets each site choose its size for the current addresses.
#pragma once

#include "model/link.h"

typedef struct Sizer {
  Link *link;
  Arena arena;
  VEC(struct Site) sites;
  unsigned round;
} Sizer;

// No edit may be added until it is closed.
void sizer_open(Sizer *sizer, Link *link);
// True if any size changed. The next walk of the script then places those sections afresh.
bool sizer_run(Sizer *sizer);
void sizer_close(Sizer *sizer);

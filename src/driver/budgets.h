#pragma once

#include "model/link.h"

// Under --enable-non-contiguous-regions, moves the sections that do not fit their regions. They are
// placed, and `arrange` is all that follows up to the checked layout; only trials call it.
void spread_over_regions(Link *link, void (*arrange)(Link *link));

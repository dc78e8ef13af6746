// --enable-non-contiguous-regions: a section that does not fit its region goes on to the next
// pattern that matches it. All of this comes between placing sections and changing their sizes.
#pragma once

#include "model/link.h"

// Whether a region that has sections to spill is full, or so nearly that veneers could fill it.
bool may_have_to_spill(Link *link);
// Spills until each region, by index, holds no more than its budget, or has nothing left to spill.
// Sets `has_spilled` for those that gave up a section.
void spill_sections(Link *link, const uint64_t *budgets, bool *has_spilled);
// The bytes from the region's origin to the end of its contents, as of the last spill or check.
uint64_t region_usage(const Link *link, const Region *region);

// Memory straight from the system, in huge pages where it has them. Faulting in one huge page costs
// a tenth of what its 512 small ones do, which is a third of a link's time.
//
// Passes take and give back scratch memory dozens of times. It is kept for the next, on any thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { HUGE_PAGE_SIZE = 2 << 20, CACHE_LINE = 64 };

// The size is a multiple of CACHE_LINE, and so is the address. NULL on failure.
void *pages_take(size_t size, bool zeroed);
// The first pages are small ones, so that a small link stays small. This skips the rest of those.
void pages_expect_many(void);
void pages_give_back(void *memory, size_t size);

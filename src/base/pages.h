// Zeroed memory straight from the system, in huge pages where it has them. Faulting in one huge
// page costs a tenth of what its 512 small ones do, which is a third of a link's time.
#pragma once

#include <stddef.h>

enum { HUGE_PAGE_SIZE = 2 << 20, USUAL_MAPPING_SIZE = 16 << 20 };

// The size is a multiple of HUGE_PAGE_SIZE. Pages cost nothing until touched. NULL on failure.
void *pages_map(size_t size);
// Only the first `used` bytes may have been written.
void pages_unmap(void *pages, size_t size, size_t used);

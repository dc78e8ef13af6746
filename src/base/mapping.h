// Files that are mapped into memory. Another program can change one under the link.
#pragma once

#include <sys/stat.h>

#include "base/bytes.h"

// NULL on failure, with errno set. Reading a page that has since been cut off ends the process
// with an error.
const uint8_t *mapping_open(int descriptor, const char *path, const struct stat *status);
// The path of a file that was written to since it was mapped, or NULL.
const char *mapping_changed(void);

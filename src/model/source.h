// Finds the source line of a place in an input object, for messages.
#pragma once

#include "model/link.h"

// "file.c:12", or NULL if the object does not say. Damaged debug information is no error.
const char *source_line_of(Link *link, const Section *section, uint64_t offset);

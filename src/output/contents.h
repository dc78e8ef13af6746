#pragma once

#include "model/link.h"

// Writes the final bytes of a section, or of an output section, over zeros.
void write_section(Link *link, Section *section, uint8_t *out);
// Passes over the sections that are `written` already, by id. That may be NULL.
void write_output(Link *link, const OutputSection *output, uint8_t *out, const bool *written);

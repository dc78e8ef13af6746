#pragma once

#include "model/link.h"

// Writes a debug section whose relocations are all plain and sound. Otherwise it returns false,
// and the usual way has to write the section afresh, with its messages. Any thread may call it.
bool write_plain_debug_section(Link *link, Section *section, uint8_t *out);
// Writes all such sections, once every output section has its file offset.
// Returns whether each section was written, by id.
const bool *write_plain_debug_sections(Link *link, uint8_t *image);

#pragma once

#include "model/link.h"

bool section_is_property_note(const Section *section);
// Replaces the objects' property notes with one that is true of the whole output, or with none.
// `features` are the bits that the ABI defines in its processor's property of features, if any.
void merge_properties(Link *link, uint32_t features);

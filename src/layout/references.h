// References that a script forbids, or that a library warns of.
#pragma once

#include "model/link.h"

// The text of `.gnu.warning.NAME` is a warning for whoever uses the symbol NAME, and that of
// `.gnu.warning` for whoever links the object. Such sections are never part of an image.
bool section_is_warning(const Section *section);

// Reports these warnings, and breaches of NOCROSSREFS, for the code that is in the output.
void check_references(Link *link);

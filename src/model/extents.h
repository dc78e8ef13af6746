// Finds the symbol that a place in an input object lies in, for messages.
#pragma once

#include "model/link.h"

// The index in the object's own table, since a global there may have lost to another definition. Of
// several it is the first, and of none zero.
uint32_t enclosing_symbol(Link *link, const Section *section, uint64_t offset);

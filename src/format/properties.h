// Program properties: what a `.note.gnu.property` section claims about its object.
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

#define PROPERTY_SECTION ".note.gnu.property"

typedef struct Property {
  uint32_t type, size;
  uint64_t value; // zero if the size is above 8
} Property;

typedef VEC(Property) PropertyList;

// Appends the properties of all of the section's notes. False if the section is malformed.
bool properties_read(Arena *arena, Bytes section, bool is_64bit, PropertyList *list);
// One note, with the properties as they are listed.
Bytes properties_write(Arena *arena, bool is_64bit, const PropertyList *list);

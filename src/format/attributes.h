// Build attribute sections, in the format that Arm and RISC-V share.
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

typedef struct Attribute {
  uint64_t tag, number;
  const char *text;
} Attribute;

typedef VEC(Attribute) AttributeList;

typedef enum AttributeForm {
  ATTRIBUTE_NUMBER = 1,
  ATTRIBUTE_TEXT = 2,
  ATTRIBUTE_BOTH = 3
} AttributeForm;

typedef struct AttributeVendor {
  const char *name;
  AttributeForm (*form_of)(uint64_t tag);
} AttributeVendor;

// Appends the vendor's whole-file attributes. False if the section is malformed.
bool attributes_read(Arena *arena, Bytes section, const AttributeVendor *vendor,
                     AttributeList *list);
Bytes attributes_write(Arena *arena, const AttributeVendor *vendor, const AttributeList *list);
Attribute *attributes_find(const AttributeList *list, uint64_t tag);

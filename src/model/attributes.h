// What the targets share in merging build attributes.
#pragma once

#include "format/attributes.h"
#include "model/link.h"

// Both ABIs let a linker pass over an unknown tag only if its number says so. A value of zero says
// the same as no attribute.
static inline void check_unknown_attribute(Link *link, const InputFile *file,
                                           const Attribute *attribute) {
  bool says_nothing = !attribute->number && !(attribute->text && *attribute->text);
  if (attribute->tag % 128 < 64 && !says_nothing && !link->options.no_warn_mismatch)
    diag_error(link->diag, "%s: build attribute %llu is mandatory, but unknown", file->name,
               (unsigned long long)attribute->tag);
}

// Reads the fields of debug and unwind tables as they were when the object was assembled.
//
// The table's format says whether a field is an address or a distance, so relocation types do not
// matter. An address has one relocation. A distance has a pair, end then start (RISC-V), or holds
// its own value, with one relocation (AVR) or none.
#pragma once

#include "base/reader.h"
#include "model/link.h"

// Without a section, `offset` is a plain number.
typedef struct InputPlace {
  Section *section;
  uint64_t offset;
} InputPlace;

typedef struct Fields {
  const Link *link;
  Section *section;
  Bytes relocs; // as in the object, but in order of position
  struct Cursor *cursor;
} Fields;

// Where the object itself puts a symbol, whichever definition won.
InputPlace own_symbol_place(const Link *link, const InputFile *file, uint32_t index);

// A missing section reads as an empty one.
Fields fields_open(Link *link, Section *section);
Reader fields_reader(const Fields *fields, uint64_t offset);

// The field at `at`, whose bytes hold `stored`.
InputPlace field_address(const Fields *fields, uint64_t at, uint64_t stored);
uint64_t field_distance(const Fields *fields, uint64_t at, uint64_t stored);

InputPlace read_address(const Fields *fields, Reader *in, size_t size);
// A size of zero reads a ULEB128.
uint64_t read_distance(const Fields *fields, Reader *in, size_t size);

static inline InputPlace place_plus(InputPlace place, uint64_t distance) {
  return (InputPlace){place.section, place.offset + distance};
}

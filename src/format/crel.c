// A table starts with a ULEB128 that holds the number of entries, whether they have addends, and
// how far their offsets are shifted. Each entry then says how it differs from the one before: a
// ULEB128 whose low bits are flags and whose other bits are the step in offset, and an SLEB128 step
// for each field that a flag names. All sums wrap around at the width of their field.
#include "format/crel.h"

#include "base/reader.h"

enum { HEADER_SHIFT = 3, HEADER_HAS_ADDENDS = 4, HEADER_BITS = 3 };
enum { NEW_SYMBOL = 1, NEW_TYPE = 2, NEW_ADDEND = 4 };

bool crel_expand(Bytes table, bool is_64bit, Buffer *entries, bool *has_addends) {
  Reader in = reader_of(table);
  uint64_t header = read_uleb(&in), steps = 0;
  *has_addends = header & HEADER_HAS_ADDENDS;
  unsigned flag_bits = *has_addends ? 3 : 2;
  ElfReloc reloc = {0};
  for (uint64_t left = header >> HEADER_BITS; left && !in.failed; left--) {
    // With its flags, a step backwards has more than 64 bits, so the first byte is read apart.
    uint64_t first = read_le(&in, 1);
    steps += (first & 0x7f) >> flag_bits;
    if (first & 0x80) steps += read_uleb(&in) << (7 - flag_bits);
    reloc.offset = steps << (header & HEADER_SHIFT);
    if (first & NEW_SYMBOL) reloc.symbol += (uint32_t)read_sleb(&in);
    if (first & NEW_TYPE) reloc.type += (uint32_t)read_sleb(&in);
    if (*has_addends && first & NEW_ADDEND)
      reloc.addend = (int64_t)((uint64_t)reloc.addend + (uint64_t)read_sleb(&in));
    if (!is_64bit && (reloc.type >> 8 || reloc.symbol >> 24)) return false;
    elf_put_reloc(entries, is_64bit, *has_addends, &reloc);
  }
  return !in.failed && !reader_left(&in);
}

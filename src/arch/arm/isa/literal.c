#include "arch/arm/isa/literal.h"

#include "arch/arm/isa/thumb.h"

static bool is_wide_adr(uint32_t code) { return code >> 27 == 0x1e; }
static bool is_wide_single_load(uint32_t code) { return code >> 27 == 0x1f; }

bool thumb_load_counts_words(uint32_t code) {
  return !is_wide_adr(code) && !is_wide_single_load(code);
}

// Only the 32-bit forms reach backwards.
bool thumb_load_reaches(uint32_t code, uint64_t from, uint64_t to, int32_t margin) {
  int32_t offset = (int32_t)(to - thumb_literal_base(from));
  int32_t limit = (thumb_load_counts_words(code) ? 1020 : 4095) - margin;
  return offset <= limit && offset >= (thumb_size(code) == 4 ? -limit : 0);
}

uint32_t thumb_load_with_offset(uint32_t code, int32_t offset) {
  if (thumb_size(code) == 2) return thumb_with_word_offset(code, offset);
  if (is_wide_adr(code)) return thumb_with_adr_offset(code, offset);
  if (is_wide_single_load(code)) return thumb_with_load_offset(code, offset);
  // What is left is ldrd and vldr.
  return offset < 0 ? thumb_with_word_offset(code & ~THUMB_LOAD_ADDS, -(int64_t)offset)
                    : thumb_with_word_offset(code | THUMB_LOAD_ADDS, offset);
}

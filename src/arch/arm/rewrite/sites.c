// Writes the loads, literals and case tables of rewritten Thumb code.
#include "arch/arm/isa/thumb.h"
#include "arch/arm/rewrite/rewrite.h"

static const Site *site_of(const Fixup *fixup, const Edit *edit) {
  return &arm_state(fixup->link)->rewriting->sites.items[edit->operand];
}

uint32_t arm_size_site(const Fixup *fixup, const Edit *edit, uint32_t at_least) {
  const Site *site = site_of(fixup, edit);
  return site->kind == SITE_BRANCH ? arm_size_branch(fixup, edit, site, at_least) : edit->new_size;
}

static bool is_wide_adr(uint32_t code) { return code >> 27 == 0x1e; }
static bool has_twelve_bits(uint32_t code) { return code >> 27 == 0x1f; }

bool thumb_load_reaches(uint32_t code, uint64_t from, uint64_t to, int32_t margin) {
  int32_t offset = arm_distance(thumb_literal_base(from), to);
  int32_t limit = (is_wide_adr(code) || has_twelve_bits(code) ? 4095 : 1020) - margin;
  return offset <= limit && offset >= (code > UINT16_MAX ? -limit : 0);
}

uint32_t thumb_load_with_offset(uint32_t code, int32_t offset) {
  if (code <= UINT16_MAX) return (code & 0xff00) | bits(offset, 9, 2);
  if (is_wide_adr(code)) return thumb_with_adr_offset(code, offset);
  if (has_twelve_bits(code)) return thumb_with_load_offset(code, offset);
  code &= ~(THUMB_LOAD_ADDS | 0xff); // ldrd and vldr
  return offset < 0 ? code | bits(-offset, 9, 2) : code | THUMB_LOAD_ADDS | bits(offset, 9, 2);
}

static void write_load(const Fixup *fixup, uint32_t code) {
  int32_t offset = arm_distance(thumb_literal_base(fixup->address), fixup->target);
  if (!thumb_load_reaches(code, fixup->address, fixup->target, 0))
    fixup_error(fixup, "cannot reach its literal");
  if (!is_wide_adr(code) && !has_twelve_bits(code)) fixup_check_multiple(fixup, offset, 4);
  code = thumb_load_with_offset(code, offset);
  if (code > UINT16_MAX) thumb_store32(fixup->bytes, code);
  else store16(fixup->bytes, code);
}

static void write_table(const Fixup *fixup, const CaseTable *table, uint32_t size) {
  memset(fixup->bytes, 0, size);
  uint8_t *place = fixup->bytes;
  int64_t count = 1 << table->width * 8, least = table->is_signed ? -count / 2 : 0;
  FOR_EACH (uint32_t target, table->targets) {
    int64_t entry =
        arm_distance(fixup->address + table->origin, section_address_of(fixup->section, target)) /
        2;
    fixup_check_range(fixup, entry, least, least + count - 1);
    store_le(place, table->width, entry);
    place += table->width;
  }
}

void arm_write_site(const Fixup *fixup, const Edit *edit) {
  const Site *site = site_of(fixup, edit);
  if (!edit->new_size) return;
  switch (site->kind) {
  case SITE_BRANCH: arm_write_branch(*fixup, site, edit->new_size); break;
  case SITE_LOAD: write_load(fixup, site->code); break;
  case SITE_TABLE: write_table(fixup, site->table, edit->new_size); break;
  case SITE_LITERAL:
    memcpy(fixup->bytes, site->literal->bytes, edit->new_size);
    arm_relocate(fixup);
    break;
  }
}

// Sizes and writes the branches, loads, literals and case tables of rewritten Thumb code.
#include "arch/arm/rewrite.h"
#include "arch/arm/thumb.h"

static const Site *site_of(const Fixup *fixup, const Edit *edit) {
  return &arm_state(fixup->link)->rewriting->sites.items[edit->operand];
}

static uint32_t short_type(uint32_t code) {
  return code >= THUMB_B        ? R_ARM_THM_JUMP11
         : code >= THUMB_B_COND ? R_ARM_THM_JUMP8
                                : R_ARM_THM_JUMP6;
}

// A target later in the section comes nearer by what the site itself gives up.
static bool short_reaches(const Fixup *fixup, const Edit *edit, uint32_t type, uint32_t at) {
  uint64_t target = fixup->target;
  if (fixup->reloc->symbol->section == fixup->section && target > fixup->address)
    target = target - edit->new_size + at + 2;
  return arm_branch_reaches(fixup->link, type, fixup->address + at, target) &&
         (edit->new_size != at + 2 ||
          arm_branch_reaches(fixup->link, type, fixup->address + at, fixup->target));
}

uint32_t arm_size_site(const Fixup *fixup, const Edit *edit, uint32_t at_least) {
  const Site *site = site_of(fixup, edit);
  at_least = MAX(at_least, site->smallest);
  if (site->kind == SITE_BRANCH_PAIR) {
    if (at_least <= 2 && short_reaches(fixup, edit, R_ARM_THM_JUMP8, 0)) return 2;
    return at_least <= 4 && short_reaches(fixup, edit, R_ARM_THM_JUMP11, 2) ? 4 : site->largest;
  }
  if (site->kind != SITE_BRANCH || site->smallest == site->largest) return edit->new_size;
  return at_least <= 2 && short_reaches(fixup, edit, short_type(site->short_form), 0)
             ? 2
             : site->largest;
}

static void relocate_as(Fixup fixup, uint32_t type) {
  Reloc reloc = *fixup.reloc;
  reloc.type = type;
  fixup.reloc = &reloc;
  arm_relocate(&fixup);
}

static void write_short_branch(const Fixup *fixup, uint32_t code) {
  // cbz cannot reach the very next instruction, and need not.
  bool is_idle = short_type(code) == R_ARM_THM_JUMP6 && fixup->target == fixup->address + 2;
  store16(fixup->bytes, is_idle ? THUMB_NOP : code);
  if (!is_idle) relocate_as(*fixup, short_type(code));
}

static void write_branch(const Fixup *fixup, const Site *site, uint32_t size) {
  if (size == 2) {
    write_short_branch(fixup, site->short_form);
    return;
  }
  thumb_store32(fixup->bytes, site->code);
  arm_relocate(fixup);
}

static void write_branch_pair(const Fixup *fixup, const Site *site, uint32_t size) {
  if (size == 2) {
    write_short_branch(fixup, site->first ^ 0x100U); // the opposite condition
    return;
  }
  store16(fixup->bytes, (site->first & 0xff00U) | (size - THUMB_PC_BIAS) / 2);
  Fixup jump = *fixup;
  jump.address += 2;
  jump.bytes += 2;
  write_branch(&jump, site, size - 2);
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
    int64_t entry = arm_distance(fixup->address, section_address_of(fixup->section, target)) / 2;
    fixup_check_range(fixup, entry, least, least + count - 1);
    store_le(place, table->width, entry);
    place += table->width;
  }
}

void arm_write_site(const Fixup *fixup, const Edit *edit) {
  const Site *site = site_of(fixup, edit);
  if (!edit->new_size) return;
  switch (site->kind) {
  case SITE_BRANCH: write_branch(fixup, site, edit->new_size); break;
  case SITE_BRANCH_PAIR: write_branch_pair(fixup, site, edit->new_size); break;
  case SITE_LOAD: write_load(fixup, site->code); break;
  case SITE_TABLE: write_table(fixup, site->table, edit->new_size); break;
  case SITE_LITERAL:
    memcpy(fixup->bytes, site->literal->bytes, edit->new_size);
    arm_relocate(fixup);
    break;
  }
}

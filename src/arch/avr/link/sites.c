// Hands each site to the code that sizes and writes its kind.
#include "arch/avr/link/avr.h"

uint32_t avr_size_site(const Fixup *fixup, const Edit *site, uint32_t at_least) {
  if (site->operand & SITE_SAVES) return avr_size_saves(fixup, site, at_least);
  if (site->operand & SITE_SETS_BASE) return 6;
  if (site->operand & SITE_RELOCATED) return site->old_size;
  if (site->operand & SITE_RESTORES) return avr_size_restores(fixup, site, at_least);
  return avr_size_transfer(fixup, site, at_least);
}

void avr_write_site(const Fixup *fixup, const Edit *site) {
  if (!site->new_size) return;
  if (site->operand & SITE_SAVES) {
    avr_write_saves(fixup, site);
  } else if (site->operand & SITE_SETS_BASE) {
    avr_write_base(fixup, site);
  } else if (site->operand & SITE_RELOCATED) {
    store16(fixup->bytes, site->operand & SITE_OPCODE);
    Fixup operand = fixup_after(fixup, site->new_size - 2);
    avr_relocate(&operand);
  } else if (site->operand & SITE_RESTORES) {
    avr_write_restores(fixup, site);
  } else {
    avr_write_transfer(fixup, site);
  }
}

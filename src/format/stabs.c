#include "format/stabs.h"

#include "base/reader.h"

bool stabs_next(StabReader *in, Stab *stab) {
  if (!range_fits(in->at, STAB_SIZE, in->entries.size)) return false;
  const uint8_t *entry = in->entries.data + in->at;
  *stab = (Stab){.at = in->at,
                 .type = entry[STAB_TYPE_AT],
                 .description = load16(entry + STAB_DESCRIPTION_AT),
                 .value = load32(entry + STAB_VALUE_AT)};
  in->at += STAB_SIZE;
  if (stab->type == STAB_HEADER) {
    in->unit_strings = in->next_unit_strings;
    in->next_unit_strings += stab->value;
  }
  Reader strings = reader_of(in->strings);
  reader_seek(&strings, in->unit_strings + load32(entry));
  stab->text = read_text(&strings);
  return true;
}

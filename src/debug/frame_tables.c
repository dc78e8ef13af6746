// The FDEs of .debug_frame. Pointers to CIEs have relocations, so records may change their sizes.
#include "debug/follow.h"
#include "model/frames.h"

static bool follow_fde(DebugTable *table, const Frames *frames, const FrameRecord *fde,
                       FrameRules *rules) {
  Link *link = table->link;
  rules->count = 0;
  if (!frame_read_rules(link, frames, fde, rules)) return false;
  frame_hoist_return_rule(link, &fde->cie, fde->start, rules);
  Buffer out = {.arena = link->arena};
  frame_put_rules(&out, &fde->cie, fde->start, rules);
  size_t head_size = fde->instructions.at - fde->offset, old_size = reader_left(&fde->instructions);
  if (old_size) put_zeros(&out, -(head_size + out.size) % fde->cie.address_size);
  table_replace(table, fde->instructions.at, old_size, buffer_bytes(&out));
  table_set(table, fde->id_at - fde->id_size, fde->id_size,
            fde->instructions.at - fde->id_at + out.size);
  table_set(table, fde_length_at(fde), fde->cie.address_size,
            moved_length(fde->start, fde->length));
  return true;
}

bool follow_frames(Link *link, Section *section) {
  Frames frames;
  if (!frames_read(link, section, &frames)) return false;
  DebugTable table = {.link = link, .fields = frames.fields};
  FrameRules rules = {0};
  FOR_EACH_REF (const FrameRecord *record, frames.records) {
    if (!code_outruns_relocations(link, record->start.section)) continue;
    if (range_is_deleted(record->start, record->length))
      section_delete(link, section, record->offset, record->size);
    else if (!follow_fde(&table, &frames, record, &rules)) return false;
  }
  return true;
}

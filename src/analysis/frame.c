#include "analysis/frame.h"

// The index of the first slot at or below the offset. Most accesses are near the end of the list.
static size_t position_of(const Frame *frame, int64_t offset) {
  size_t at = frame->count;
  while (at && frame->slots[at - 1].offset <= offset) at--;
  return at;
}

const FrameSlot *frame_slot_at(const Frame *frame, int64_t offset) {
  size_t at = position_of(frame, offset);
  return at < frame->count && frame->slots[at].offset == offset ? &frame->slots[at] : NULL;
}

void frame_forget(Frame *frame, int64_t low, int64_t high) {
  size_t first = position_of(frame, high - 1), end = first;
  while (end < frame->count && frame->slots[end].offset >= low) end++;
  if (end == first) return;
  memmove(&frame->slots[first], &frame->slots[end], (frame->count - end) * sizeof(FrameSlot));
  frame->count -= end - first;
}

bool frame_add(Frame *frame, FrameSlot slot) {
  if (frame->count == MAX_FRAME_SLOTS) return false;
  size_t at = position_of(frame, slot.offset);
  memmove(&frame->slots[at + 1], &frame->slots[at], (frame->count++ - at) * sizeof slot);
  frame->slots[at] = slot;
  return true;
}

void frame_note_call(Frame *frame) {
  for (FrameSlot *slot = frame->slots; slot < frame->slots + frame->count; slot++) {
    if (slot->value.kind && !slot->is_save) slot->value = value_blurred(slot->value);
    slot->is_fresh = false;
  }
}

// A slot that only one of the frames has is unknown in the other.
bool frame_join(Frame *into, const Frame *other) {
  static const Value unknown = {0};
  bool has_changed = other->is_exposed > into->is_exposed;
  into->is_exposed |= other->is_exposed;
  const FrameSlot *theirs = other->slots, *their_end = theirs + other->count;
  for (FrameSlot *ours = into->slots; ours < into->slots + into->count || theirs < their_end;) {
    bool has_ours = ours < into->slots + into->count;
    if (has_ours && theirs < their_end && ours->offset == theirs->offset) {
      has_changed |= value_join(&ours->value, &theirs->value) || ours->is_save > theirs->is_save ||
                     ours->is_fresh < theirs->is_fresh;
      ours->is_fresh |= theirs->is_fresh;
      (ours++)->is_save &= (theirs++)->is_save;
    } else if (has_ours && (theirs == their_end || ours->offset > theirs->offset)) {
      has_changed |= value_join(&(ours++)->value, &unknown);
    } else {
      FrameSlot added = {value_blurred(theirs->value), theirs->offset, theirs->is_fresh,
                         theirs->is_save};
      if (added.value.origins && frame_add(into, added)) has_changed = true, ours++;
      theirs++;
    }
  }
  return has_changed;
}

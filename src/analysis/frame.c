#include "analysis/frame.h"

const FrameSlot *frame_slot_at(const Frame *frame, int64_t offset) {
  for (size_t i = 0; i < frame->count; i++)
    if (frame->slots[i].offset == offset) return &frame->slots[i];
  return NULL;
}

void frame_forget(Frame *frame, int64_t low, int64_t high) {
  for (size_t i = frame->count; i--;)
    if (frame->slots[i].offset >= low && frame->slots[i].offset < high)
      frame->slots[i] = frame->slots[--frame->count];
}

bool frame_add(Frame *frame, FrameSlot slot) {
  if (frame->count == MAX_FRAME_SLOTS) return false;
  frame->slots[frame->count++] = slot;
  return true;
}

void frame_blur(Frame *frame) {
  for (size_t i = 0; i < frame->count; i++)
    if (!frame->slots[i].is_save) frame->slots[i].value = value_blurred(frame->slots[i].value);
}

// Frames on two paths mostly have the same slots in the same order.
static const FrameSlot *counterpart(const Frame *frame, size_t index, int32_t offset) {
  return index < frame->count && frame->slots[index].offset == offset
             ? &frame->slots[index]
             : frame_slot_at(frame, offset);
}

bool frame_join(Frame *into, const Frame *other) {
  static const FrameSlot unknown = {.is_save = true}; // a path without the slot has no say in that
  bool has_changed = other->is_exposed > into->is_exposed;
  into->is_exposed |= other->is_exposed;
  size_t shared = 0;
  for (size_t i = 0; i < into->count; i++) {
    FrameSlot *slot = &into->slots[i];
    const FrameSlot *match = counterpart(other, i, slot->offset);
    shared += match != NULL;
    if (!match) match = &unknown;
    has_changed |= value_join(&slot->value, &match->value) || slot->is_save > match->is_save;
    slot->is_save &= match->is_save;
  }
  for (size_t i = 0; shared < other->count && i < other->count; i++) {
    const FrameSlot *slot = &other->slots[i];
    if (slot->value.origins && !counterpart(into, i, slot->offset))
      has_changed |=
          frame_add(into, (FrameSlot){value_blurred(slot->value), slot->offset, slot->is_save});
  }
  return has_changed;
}

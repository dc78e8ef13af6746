// What the value analysis knows about a function's part of the stack.
//
// A slot holds one whole register, at a known distance from the stack pointer's first value. What
// has no slot is unknown. Once the frame's address has got out, anything may write to it at any
// time, so only saved registers are still known: no valid pointer leads to those.
#pragma once

#include "analysis/value.h"

enum { MAX_FRAME_SLOTS = 32 };

typedef struct FrameSlot {
  Value value;
  int32_t offset;
  bool is_fresh; // no call has come since it was stored, so it may be an argument of the next
  bool is_save;  // of a register that belongs to the caller
} FrameSlot;

typedef struct Frame {
  bool is_exposed;
  uint8_t count;
  FrameSlot slots[MAX_FRAME_SLOTS]; // the first `count` are set, from the highest offset down
} Frame;

// NULL if there is none.
const FrameSlot *frame_slot_at(const Frame *frame, int64_t offset);
// Drops the slots that start in [low, high).
void frame_forget(Frame *frame, int64_t low, int64_t high);
// The place must be free. Returns false if the frame has no room to remember it.
bool frame_add(Frame *frame, FrameSlot slot);
// A callee may have written to all but the saved registers.
void frame_note_call(Frame *frame);
// Makes `into` true of either frame. Returns whether that changed it.
bool frame_join(Frame *into, const Frame *other);

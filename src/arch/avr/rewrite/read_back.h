// What the two files of AVR's part in --verify share.
#pragma once

#include "arch/avr/isa/describe.h"
#include "arch/avr/link/avr.h"
#include "code/read_back.h"

// A view that has ended gives no instruction, whose size is zero.
static inline uint32_t avr_code_in(Bytes bytes, uint32_t *size) {
  uint32_t length = bytes.size < 2 ? 2 : instruction_size(load16(bytes.data));
  *size = length <= bytes.size ? length : 0;
  return *size ? (uint32_t)load_le(bytes.data, length) : UINT16_MAX;
}

static inline uint32_t avr_describe_view(const Link *link, ImageView view, Operation *operation) {
  uint32_t size, code = avr_code_in(view.bytes, &size);
  avr_describe(avr_core(link), code, operation);
  return code;
}

// Where the jump, call or branch at an address leads. A short one may wrap around.
static inline uint64_t avr_target_of(const Link *link, const Operation *transfer,
                                     uint64_t address) {
  Source target = transfer->transfer.target;
  if (target.kind != SOURCE_PC) return (uint32_t)target.immediate;
  uint64_t reached = address + (uint64_t)(int64_t)target.immediate, wrap = avr_wrap_size(link);
  return address < wrap && !transfer->transfer.condition ? reached & (wrap - 1) : reached;
}

static inline bool avr_goes_directly(const Operation *operation) {
  SourceKind kind = operation->transfer.target.kind;
  return (kind == SOURCE_PC || kind == SOURCE_IMMEDIATE) && !operation->transfer.condition;
}

// read_frames.c. Whether the image does what the prologue or epilogue does that starts here, by a
// jump to a shared routine.
bool avr_read_frame(const Reading *reading, const Instruction *expected, ImageView view,
                    Readback *found);

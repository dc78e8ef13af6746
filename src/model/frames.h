// The records of an input .eh_frame or .debug_frame section.
#pragma once

#include "format/cfi.h"
#include "model/fields.h"

typedef enum FrameKind { FRAME_CIE, FRAME_FDE, FRAME_TERMINATOR } FrameKind;

typedef struct FrameRecord {
  FrameKind kind;
  uint32_t offset, size;
  uint32_t id_at; // the length comes just before, and is as wide
  uint8_t id_size;
  Cie cie; // an FDE has a copy of its CIE's

  // Only in an FDE
  uint32_t cie_index;
  InputPlace start;
  uint64_t length;
  Reader instructions;
} FrameRecord;

typedef struct Frames {
  Fields fields;
  VEC(FrameRecord) records;
} Frames;

// False if the section is damaged or of an unknown kind.
bool frames_read(Link *link, Section *section, Frames *frames);

static inline uint32_t fde_start_at(const FrameRecord *fde) { return fde->id_at + fde->id_size; }
static inline uint32_t fde_length_at(const FrameRecord *fde) {
  return fde_start_at(fde) + fde->cie.address_size;
}

// Reads an FDE's instructions, each with the input offset from which it holds.
typedef struct FrameCursor {
  const Fields *fields;
  Reader in;
  uint64_t code_alignment, offset;
  CfiInstruction instruction; // never an advance
} FrameCursor;

FrameCursor frame_cursor(const Frames *frames, const FrameRecord *fde);
bool frame_cursor_next(FrameCursor *cursor);
// Appends the FDE's instructions, with advances that suit the code's final layout.
bool frame_put_instructions(Buffer *out, const Frames *frames, const FrameRecord *fde);

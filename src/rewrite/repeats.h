// Finds the instruction sequences that occur more than once and could be shared.
#pragma once

#include "rewrite/passes.h"

// All decoded instructions in address order.
typedef struct Stream {
  Program *program;
  Arena *arena;
  uint32_t count;
  Insn **insns;
  uint64_t *addresses;
  uint32_t *tokens;   // equal for instructions that can stand for each other; zero for none
  uint32_t *arrivals; // how many branches arrive before each place, summed from the start
  uint32_t token_count;
} Stream;

typedef struct Repeat {
  uint32_t *starts; // ascending, and not overlapping
  uint32_t count, length;
  bool is_tail;
  int64_t gain; // at most
} Repeat;

typedef VEC(Repeat) RepeatList;

// The layout must be estimated.
Stream make_stream(Program *program, Arena *arena);
RepeatList find_repeats(const Stream *stream);

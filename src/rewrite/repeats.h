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
  uint64_t (*key_of)(const Program *program, const Insn *insn); // in place of Insn.key, or NULL
  // If there are any, then sequences are equal only if these are too, as far as they stay inside.
  // They lead back from each of an instruction's three operands, and count operands.
  uint8_t (*distances)[3];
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
Stream make_stream_of(Program *program, Arena *arena,
                      uint64_t (*key)(const Program *, const Insn *));
RepeatList find_repeats(const Stream *stream);

// A heap, with the greatest gain at the top.
void make_queue(RepeatList *repeats);
void sift_down(RepeatList *queue, size_t at);
// Drops the occurrences that overlap a taken place of the stream.
void drop_taken(Repeat *repeat, const bool *taken);

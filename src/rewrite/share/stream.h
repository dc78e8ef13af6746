// All decoded instructions as one string of numbers, in address order. See stream.c.
#pragma once

#include "analysis/analysis.h"

enum Trait {
  TRAIT_GLUED = 1 << 0,  // no sequence may end or start just after it
  TRAIT_BRANCH = 1 << 1, // within its function
  TRAIT_CALL = 1 << 2,
  TRAIT_IN_BODY = 1 << 3, // it may be part of a called body
  TRAIT_IN_TAIL = 1 << 4, // of a tail, before the end
  TRAIT_ENDS_TAIL = 1 << 5,
};

typedef struct Traits {
  uint8_t flags, cost, carried;
} Traits;

// The arrays are by position, unless they say otherwise.
typedef struct Stream {
  Program *program;
  Arena *arena;
  uint32_t count;
  uint32_t *starts;    // by function index: the position of its first instruction
  uint32_t *functions; // the index of the function that it lies in
  uint32_t *tokens;    // equal for instructions that can stand for each other; zero for none
  uint32_t *arrivals;  // how many branches arrive before it, summed from the start
  Traits *traits;
  uint64_t *addresses; // estimated; only after stream_add_addresses
  uint32_t token_count;
  uint32_t longest;  // the limit on a sequence's instructions
  uint8_t call_cost; // the least; bodies that cannot repay it are left out
  // If there are any, then sequences are equal only if these are too, as far as they stay inside.
  // They lead back from each of an instruction's three operands, and count operands.
  uint8_t (*distances)[3];
} Stream;

// Gives the keys that a function's instructions are to be compared by, or NULL for their own. It
// runs on any thread, and the arena lasts until the keys have been read.
typedef const uint64_t *KeySource(void *context, const Function *function, Arena *scratch);

Stream make_stream(Program *program, Arena *arena);
Stream make_stream_with_keys(Program *program, Arena *arena, KeySource *keys_of, void *context);
// The layout must be estimated.
void stream_add_addresses(Stream *stream);

static inline Function *stream_function(const Stream *stream, uint32_t position) {
  return stream->program->functions.items[stream->functions[position]];
}

static inline uint32_t stream_index_in_function(const Stream *stream, uint32_t position) {
  return position - stream->starts[stream->functions[position]];
}

static inline Insn *stream_insn(const Stream *stream, uint32_t position) {
  return stream_function(stream, position)->first + stream_index_in_function(stream, position);
}

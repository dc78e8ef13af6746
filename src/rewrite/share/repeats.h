// Finds the instruction sequences that occur more than once and could be shared.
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

// All decoded instructions in address order.
typedef struct Stream {
  Program *program;
  Arena *arena;
  uint32_t count;
  Insn **insns;
  uint64_t *addresses;
  uint32_t *sections; // the id of each one's
  uint32_t *starts;   // the first place of each function, by its index
  uint32_t *tokens;   // equal for instructions that can stand for each other; zero for none
  uint32_t *arrivals; // how many branches arrive before each place, summed from the start
  Traits *traits;
  uint32_t token_count;
  uint32_t longest;  // the limit on a sequence's instructions
  uint8_t call_cost; // the least; bodies that cannot repay it are left out
  // If there are any, then sequences are equal only if these are too, as far as they stay inside.
  // They lead back from each of an instruction's three operands, and count operands.
  uint8_t (*distances)[3];
} Stream;

typedef struct Repeat {
  uint32_t *starts; // ascending, and not overlapping
  uint32_t count;
  uint8_t length;
  bool is_tail;
  uint32_t gain;          // at most
  uint32_t worth;         // as it was last planned,
  uint32_t planned_count; // with this many occurrences
} Repeat;

typedef VEC(Repeat) RepeatList;

// The layout must be estimated.
Stream make_stream(Program *program, Arena *arena);
// With other keys for the instructions of some functions, by function index.
Stream make_stream_of(Program *program, Arena *arena, const uint64_t *const *keys);
RepeatList find_repeats(const Stream *stream);

// One bit for each place of a stream.
typedef struct Taken {
  uint8_t *bits;
} Taken;

Taken taken_none(const Stream *stream);
void take_places(Taken taken, uint32_t start, uint32_t length);
// Drops the occurrences that overlap a taken place.
void drop_taken(Repeat *repeat, Taken taken);

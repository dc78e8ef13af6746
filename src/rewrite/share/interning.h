// Interns the instructions' tokens, on several threads at once.
//
// Equal tokens get one representative: some position in the stream where that token occurs. Which
// one depends on timing, so the caller has to number them afterwards.
#pragma once

#include <stdatomic.h>

#include "rewrite/share/token.h"

// A hash table with open addressing and no locks. It is made large enough never to grow.
typedef struct TokenTable {
  const Program *program;
  uint32_t *representatives; // by position; left alone for an instruction that cannot be shared
  struct TokenEntry *_Atomic *buckets;
  unsigned shift; // from a hash to a bucket
} TokenTable;

// One thread's access to the table.
typedef struct InternBatch InternBatch;

TokenTable make_token_table(Arena *arena, const Program *program, uint32_t *representatives,
                            size_t positions);
InternBatch *intern_open(const TokenTable *table, Arena *arena);
// Says that the instructions which follow are in this code.
void intern_enter(InternBatch *batch, const Code *code);
// The position has its representative after the next flush at the latest.
void intern_add(InternBatch *batch, const Insn *insn, uint64_t key, uint32_t position);
void intern_flush(InternBatch *batch);

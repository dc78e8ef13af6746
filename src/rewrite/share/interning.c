#include "rewrite/share/interning.h"

enum { CACHE_BITS = 12, BATCH_SIZE = 32 };

static const uint64_t ODD = 0x9e3779b97f4a7c15;

typedef struct TokenEntry {
  Token token;
  uint32_t position;
} TokenEntry;

// Most instructions refer to nothing or to decoded code, and repeat one that was seen lately. This
// direct-mapped cache answers for those without building a Token.
typedef struct CachedToken {
  uint64_t key;
  uintptr_t target; // odd for a distance within the function
  uint32_t kind, generation;
  uint32_t position;       // whose lookup fills in the next field
  uint32_t representative; // zero until then
} CachedToken;

typedef struct Lookup {
  TokenEntry entry;
  uint64_t bucket;
  CachedToken *cached;
} Lookup;

struct InternBatch {
  const TokenTable *table;
  Arena *arena;
  uint32_t generation, group, variant; // the cache forgets all when the other two change
  TokenEntry *spare;
  size_t waiting;
  Lookup lookups[BATCH_SIZE];
  CachedToken cache[1 << CACHE_BITS];
};

TokenTable make_token_table(Arena *arena, const Program *program, uint32_t *representatives,
                            size_t positions) {
  unsigned shift = (unsigned)__builtin_clzll(positions + positions / 4);
  return (TokenTable){program, representatives,
                      NEW_ARRAY(arena, TokenEntry * _Atomic, (UINT64_MAX >> shift) + 1), shift};
}

InternBatch *intern_open(const TokenTable *table, Arena *arena) {
  InternBatch *batch = NEW(arena, InternBatch);
  batch->table = table;
  batch->arena = arena;
  return batch;
}

void intern_enter(InternBatch *batch, const Code *code) {
  uint32_t group = batch->table->program->groups.items[code->id];
  batch->generation +=
      !batch->generation || group != batch->group || code->variant != batch->variant;
  batch->group = group;
  batch->variant = code->variant;
}

static uint32_t find_or_insert(InternBatch *batch, const Lookup *lookup) {
  const TokenTable *table = batch->table;
  for (uint64_t at = lookup->bucket;; at = (at + 1) & UINT64_MAX >> table->shift) {
    TokenEntry *known = table->buckets[at];
    if (!known) {
      if (!batch->spare) batch->spare = NEW(batch->arena, TokenEntry);
      *batch->spare = lookup->entry;
      if (atomic_compare_exchange_strong(&table->buckets[at], &known, batch->spare)) {
        batch->spare = NULL;
        return lookup->entry.position;
      }
    }
    if (tokens_are_equal(known->token, lookup->entry.token)) return known->position;
  }
}

// The table is far larger than the cache, so lookups wait until there are several.
void intern_flush(InternBatch *batch) {
  const Lookup *first = batch->lookups, *end = first + batch->waiting;
  for (const Lookup *lookup = first; lookup < end; lookup++) {
    const TokenEntry *known = batch->table->buckets[lookup->bucket];
    if (known) fetch(known);
    if (known) fetch(&known->position);
  }
  for (const Lookup *lookup = first; lookup < end; lookup++) {
    uint32_t position = lookup->entry.position;
    uint32_t found = batch->table->representatives[position] = find_or_insert(batch, lookup);
    if (lookup->cached && lookup->cached->position == position)
      lookup->cached->representative = found;
  }
  batch->waiting = 0;
}

static void enqueue(InternBatch *batch, const Insn *insn, uint64_t key, uint32_t position,
                    CachedToken *cached) {
  const TokenTable *table = batch->table;
  Token token = token_of(table->program, insn, key);
  uint64_t hash = (token.key + ((uint64_t)token.group << 40) + token.variant) * ODD;
  hash = (hash ^ hash >> 29 ^ (uintptr_t)token.referent.base) * ODD;
  hash = (hash + (token.referent.offset << 24) + (uint64_t)token.referent.addend) * ODD;
  fetch((const void *)&table->buckets[hash >> table->shift]);
  batch->lookups[batch->waiting++] = (Lookup){{token, position}, hash >> table->shift, cached};
  if (batch->waiting == BATCH_SIZE) intern_flush(batch);
}

void intern_add(InternBatch *batch, const Insn *insn, uint64_t key, uint32_t position) {
  if (!is_shareable(insn)) return;
  if (!insn->target && (insn->flow != FLOW_NEXT || insn->ref.symbol)) {
    enqueue(batch, insn, key, position, NULL);
    return;
  }
  uintptr_t target =
      is_local_jump(insn) ? (uintptr_t)(insn->target - insn) * 2 + 1 : (uintptr_t)insn->target;
  uint32_t kind = token_kind(insn);
  CachedToken *cached = &batch->cache[(key + (target << 16)) * ODD >> (64 - CACHE_BITS)];
  if (cached->key != key || cached->target != target || cached->kind != kind ||
      cached->generation != batch->generation)
    *cached = (CachedToken){key, target, kind, batch->generation, .position = position};
  if (cached->representative) batch->table->representatives[position] = cached->representative;
  else enqueue(batch, insn, key, position, cached);
}

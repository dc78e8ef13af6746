// Lists the instructions as numbers, with all that finding repeats asks about each. The search then
// runs over a few bytes for each instruction, which stay in the cache where an Insn would not.
#include "rewrite/repeats.h"

#include <stdatomic.h>

#include "rewrite/token.h"

enum { MAX_LENGTH = 96, RECENT_BITS = 12 };

static const uint64_t ODD = 0x9e3779b97f4a7c15;

// Threads share one table, in which each token is known by a place where it occurs. Which place
// that is depends on timing, so the tokens get their numbers afterwards.
typedef struct Dictionary {
  Stream *stream;
  const uint64_t *const *keys;
  _Atomic uint32_t *slots;
  unsigned shift;
} Dictionary;

// One thread's, in front of the table, for instructions that refer to nothing or to decoded code.
// An era has one group and variant.
typedef struct Recents {
  struct Recent {
    uint64_t key;
    uintptr_t target; // odd for a distance within the function
    uint32_t kind, era, place;
  } items[1 << RECENT_BITS];
  uint32_t era, group, variant;
} Recents;

static inline uint64_t key_at(const Dictionary *known, const Insn *insn) {
  const uint64_t *keys = known->keys ? known->keys[insn->function->index] : NULL;
  return keys ? keys[insn - insn->function->first] : insn->key;
}

static uint32_t intern(const Dictionary *known, uint32_t place) {
  const Stream *stream = known->stream;
  const Insn *insn = stream->insns[place];
  Token token = token_of(stream->program, insn, key_at(known, insn));
  uint64_t hash = (token.key + ((uint64_t)token.group << 40) + token.variant) * ODD;
  hash = (hash ^ hash >> 29 ^ (uintptr_t)token.referent.base) * ODD;
  hash = (hash + (token.referent.offset << 24) + (uint64_t)token.referent.addend) * ODD;
  for (uint64_t at = hash >> known->shift;; at = (at + 1) & UINT64_MAX >> known->shift) {
    uint32_t other = known->slots[at];
    if (!other && atomic_compare_exchange_strong(&known->slots[at], &other, place)) return place;
    insn = stream->insns[other];
    if (tokens_are_equal(token, token_of(stream->program, insn, key_at(known, insn)))) return other;
  }
}

static uint32_t place_of_token(const Dictionary *known, Recents *recents, uint32_t place) {
  const Insn *insn = known->stream->insns[place];
  if (!is_shareable(insn)) return 0;
  if (!insn->target && (insn->flow != FLOW_NEXT || insn->ref.symbol)) return intern(known, place);
  uint64_t key = key_at(known, insn);
  uintptr_t target =
      is_local_jump(insn) ? (uintptr_t)(insn->target - insn) * 2 + 1 : (uintptr_t)insn->target;
  uint32_t kind = token_kind(insn);
  struct Recent *recent = &recents->items[(key + (target << 16)) * ODD >> (64 - RECENT_BITS)];
  if (recent->key != key || recent->target != target || recent->kind != kind ||
      recent->era != recents->era)
    *recent = (struct Recent){key, target, kind, recents->era, intern(known, place)};
  return recent->place;
}

static uint8_t traits_of(const Insn *insn) {
  uint8_t common =
      (insn->flags & (INSN_GLUED | INSN_IN_LOOP) ? TRAIT_GLUED : 0) |
      (insn->function->has_scanned_frame && !(insn->flags & INSN_EPILOGUE) ? 0 : TRAIT_IN_TAIL);
  if (insn->flow == FLOW_NEXT) return common | TRAIT_IN_BODY;
  bool is_conditional = insn->flags & INSN_CONDITIONAL, is_branch = is_local_jump(insn);
  bool leaves = insn->flow == FLOW_RETURN || insn->flow == FLOW_JUMP_INDIRECT ||
                (insn->flow == FLOW_JUMP && !is_branch);
  bool is_call = insn_is_call(insn);
  return common | (is_branch ? TRAIT_BRANCH : 0) | (is_call ? TRAIT_CALL : 0) |
         (leaves || (is_call && is_conditional) ? 0 : TRAIT_IN_BODY) |
         (leaves && !is_conditional ? TRAIT_ENDS_TAIL : 0);
}

// Addresses count from the function's start for now, and the gap after it has its size.
static void describe_function(void *context, Function *function, Worker *worker) {
  const Dictionary *known = context;
  const Stream stream = *known->stream;
  if (!worker->state) worker->state = NEW(worker->arena, Recents);
  Recents *recents = worker->state;
  uint32_t base = stream.starts[function->index], at = base;
  uint32_t id = function->code->section->id, group = stream.program->groups.items[id];
  recents->era +=
      !recents->era || group != recents->group || function->code->variant != recents->variant;
  recents->group = group;
  recents->variant = function->code->variant;
  uint64_t address = 0;
  FOR_EACH_INSN (insn, function) {
    stream.insns[at] = insn;
    stream.addresses[at] = address;
    stream.sections[at] = id;
    stream.tokens[at] = place_of_token(known, recents, at);
    stream.traits[at] = (Traits){traits_of(insn), insn->cost, insn->carried};
    stream.arrivals[++at] += (insn->flags & (INSN_BOUNDARY | INSN_ENTERED)) != 0;
    if (is_local_jump(insn)) stream.arrivals[base + (insn->target - function->first) + 1]++;
    address += insn_likely_size(insn);
  }
  stream.addresses[at] = address;
}

// A gap follows each function, so that no sequence leaves one.
static CodeList give_out_places(Stream *stream) {
  const Program *program = stream->program;
  CodeList in_order = {0};
  stream->starts = NEW_ARRAY(stream->arena, uint32_t, program->functions.count);
  FOR_EACH (const OutputSection *output, program->link->outputs)
    FOR_EACH (const Item *item, output->items)
      FOR_EACH_SECTION (const Section *section, item->sections) {
        Code *code = code_of(program, section);
        if (!code) continue;
        VEC_PUSH(stream->arena, in_order, code);
        FOR_EACH_REF (const Function *function, code->functions) {
          stream->starts[function->index] = stream->count;
          stream->count += (uint32_t)(function->last - function->first) + 1;
        }
      }
  return in_order;
}

static void complete_addresses(const Stream *stream, const CodeList *in_order) {
  uint64_t *addresses = stream->addresses + 1;
  FOR_EACH (const Code *code, *in_order) {
    uint64_t base = code->section->address;
    FOR_EACH_REF (const Function *function, code->functions) {
      for (ptrdiff_t left = function->last - function->first; left >= 0; left--)
        *addresses++ += base;
      base = addresses[-1];
    }
  }
}

static void number_tokens(Stream *stream) {
  uint32_t *numbers = NEW_ARRAY(stream->arena, uint32_t, stream->count), count = 0;
  for (uint32_t *token = stream->tokens, *end = token + stream->count; token < end; token++) {
    if (!numbers[*token] && *token) numbers[*token] = ++count;
    *token = numbers[*token];
  }
  stream->token_count = count;
  arena_recycle(stream->arena, numbers, stream->count * sizeof *numbers);
}

typedef struct Completion {
  Stream *stream;
  const CodeList *in_order;
} Completion;

// Each of these runs from the start to the end, so two threads are all that they can use.
static void complete(void *context, size_t part) {
  const Completion *completion = context;
  const Stream *stream = completion->stream;
  if (!part) {
    number_tokens(completion->stream);
    return;
  }
  complete_addresses(stream, completion->in_order);
  uint32_t sum = 0;
  for (uint32_t *at = stream->arrivals, *last = at + stream->count; at <= last; at++)
    *at = sum += *at;
}

Stream make_stream(Program *program, Arena *arena) { return make_stream_of(program, arena, NULL); }

Stream make_stream_of(Program *program, Arena *arena, const uint64_t *const *keys) {
  Stream stream = {program, arena, 1, .longest = MAX_LENGTH};
  CodeList in_order = give_out_places(&stream);
  size_t room = stream.count + 1;
  stream.insns = NEW_ARRAY(arena, Insn *, room);
  stream.addresses = NEW_UNSET(arena, uint64_t, room);
  stream.sections = NEW_UNSET(arena, uint32_t, room);
  stream.tokens = NEW_ARRAY(arena, uint32_t, room);
  stream.arrivals = NEW_ARRAY(arena, uint32_t, room);
  stream.traits = NEW_ARRAY(arena, Traits, room);
  Arena scratch = {0};
  Dictionary known = {&stream, keys, .shift = (unsigned)__builtin_clzll(room + room / 4)};
  known.slots = NEW_ARRAY(&scratch, _Atomic uint32_t, (UINT64_MAX >> known.shift) + 1);
  each_function(program, &scratch, describe_function, &known);
  arena_release(&scratch);
  run_parallel(program->threads, 2, complete, &(Completion){&stream, &in_order});
  return stream;
}

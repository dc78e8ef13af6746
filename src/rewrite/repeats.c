// Suffixes of the stream are sorted one token at a time, and only as deep as they stay equal, so
// the work is the total length of what repeats. Each group on the way is one sequence with all of
// its occurrences. Called bodies grow forwards from any instruction, and end at the first call.
// Tails grow backwards from a return or a jump.
//
// A sequence may hold branches, if they stay inside it and nothing else branches into it.
#include "rewrite/repeats.h"

enum { MAX_LENGTH = 96, LEAST_TRANSFER = 2 };

typedef struct Token {
  uint64_t key;
  Referent referent;
  uint32_t type, group, variant, kind;
} Token;

static bool is_shareable(const Insn *insn) {
  if (insn->flags & (INSN_UNSHARED | INSN_FROZEN | INSN_DELETED) || !is_instruction(insn) ||
      insn->flow == FLOW_SWITCH || insn->flow == FLOW_STOP)
    return false;
  if (insn->flow == FLOW_JUMP_INDIRECT) return !insn->function->has_cases;
  return insn->flow != FLOW_JUMP || is_local_jump(insn) || !(insn->flags & INSN_CONDITIONAL);
}

static uint32_t intern(Stream *stream, Map *known, const Insn *insn) {
  const Code *code = insn->function->code;
  bool is_made_return = insn->flow == FLOW_RETURN && insn->flags & INSN_MADE;
  Token token = {.key = stream->key_of ? stream->key_of(stream->program, insn) : insn->key,
                 .group = stream->program->groups.items[code->section->id],
                 .variant = code->variant,
                 .kind = insn->flow | (insn_is_call(insn) ? insn->link << 8 : 0) |
                         (insn->flags & INSN_CONDITIONAL) << 16 | is_made_return << 24};
  if (is_local_jump(insn)) {
    token.referent.addend = insn->target - insn;
  } else if (insn->target) {
    token.referent.base = insn->target;
  } else if (insn->ref.symbol && !(insn->flags & INSN_KEY_ONLY)) {
    token.referent = reloc_referent(&insn->ref);
    token.type = insn->ref.type << 1 | insn->ref.symbol->thumb;
  }
  Key key = key_of(&token, sizeof token);
  uint32_t *number = map_get(known, key);
  if (number) return *number;
  key.bytes = arena_copy(stream->arena, &token, sizeof token);
  stream->token_count++;
  *map_slot(stream->arena, known, key) =
      arena_copy(stream->arena, &stream->token_count, sizeof stream->token_count);
  return stream->token_count;
}

// A gap follows each function, so that no sequence leaves one.
static void append_function(Stream *stream, Map *known, const Function *function,
                            uint64_t *address) {
  uint32_t base = stream->count;
  FOR_EACH_INSN (insn, function) {
    uint32_t at = stream->count++;
    stream->insns[at] = insn;
    stream->addresses[at] = *address;
    stream->tokens[at] = is_shareable(insn) ? intern(stream, known, insn) : 0;
    stream->arrivals[at + 1] += (insn->flags & (INSN_BOUNDARY | INSN_ENTERED)) != 0;
    if (is_local_jump(insn)) stream->arrivals[base + (insn->target - function->first) + 1]++;
    *address += insn->flow == FLOW_DATA ? insn->size : insn->likely_cost;
  }
  stream->count++;
}

Stream make_stream(Program *program, Arena *arena) { return make_stream_of(program, arena, NULL); }

Stream make_stream_of(Program *program, Arena *arena,
                      uint64_t (*key)(const Program *, const Insn *)) {
  size_t room = 2;
  FOR_EACH (const Code *code, program->codes) room += code->insns.count + code->functions.count;
  Stream stream = {program,
                   arena,
                   1,
                   NEW_ARRAY(arena, Insn *, room),
                   NEW_ARRAY(arena, uint64_t, room),
                   NEW_ARRAY(arena, uint32_t, room),
                   NEW_ARRAY(arena, uint32_t, room),
                   .key_of = key};
  Map known = {0};
  map_reserve(arena, &known, room / 4);
  FOR_EACH (const OutputSection *output, program->link->outputs)
    FOR_EACH (const Item *item, output->items)
      FOR_EACH (const Section *section, item->sections) {
        const Code *code = code_of(program, section);
        uint64_t address = section->address;
        if (!code) continue;
        FOR_EACH_REF (const Function *function, code->functions)
          append_function(&stream, &known, function, &address);
      }
  for (uint32_t at = 1; at <= stream.count; at++) stream.arrivals[at] += stream.arrivals[at - 1];
  return stream;
}

typedef struct Finder {
  const Stream *stream;
  bool tails;
  RepeatList repeats;
  uint32_t token_count;
  uint32_t *tally, *spare; // by token, and for partitioning
} Finder;

static bool leaves(const Insn *insn) {
  return insn->flow == FLOW_RETURN || insn->flow == FLOW_JUMP_INDIRECT ||
         (insn->flow == FLOW_JUMP && !is_local_jump(insn));
}

static bool may_cut_after(const Stream *stream, uint32_t at) {
  return !stream->insns[at] || !(stream->insns[at]->flags & (INSN_GLUED | INSN_IN_LOOP));
}

typedef struct Shape {
  uint32_t cost, carried, arrivals; // arrivals: of its own branches, after its first instruction
  bool is_closed;                   // its branches stay inside it
} Shape;

static Shape shape_of(const Finder *finder, uint32_t start, uint32_t length) {
  Insn *const *insns = finder->stream->insns + start;
  bool may_reach_end = !finder->tails && !insn_is_call(insns[length - 1]);
  Shape shape = {.is_closed = true};
  for (uint32_t i = 0; i < length; i++) {
    shape.cost += insns[i]->cost;
    shape.carried += insns[i]->carried;
    if (!is_local_jump(insns[i])) continue;
    ptrdiff_t to = insns[i]->target - insns[0];
    shape.is_closed &= to >= 0 && to < (ptrdiff_t)length + may_reach_end;
    shape.arrivals += to > 0 && to < length;
  }
  return shape;
}

// The anchors are where the occurrences start, or for tails where they end.
static void record(Finder *finder, const uint32_t *anchors, uint32_t count, uint32_t length) {
  const Stream *stream = finder->stream;
  uint32_t back = finder->tails ? length - 1 : 0;
  Shape shape = shape_of(finder, anchors[0] - back, length);
  if (!shape.is_closed ||
      (int64_t)count * ((int64_t)shape.cost - LEAST_TRANSFER) <= shape.cost + shape.carried)
    return;
  uint32_t usable = 0;
  for (uint32_t i = 0, free_from = 0; i < count; i++) {
    uint32_t start = anchors[i] - back, end = start + length;
    if (start < free_from ||
        stream->arrivals[end] - stream->arrivals[start + 1] != shape.arrivals ||
        !may_cut_after(stream, start - 1) || !may_cut_after(stream, end - 1))
      continue;
    finder->spare[usable++] = start;
    free_from = end;
  }
  int64_t gain = (int64_t)usable * (shape.cost - LEAST_TRANSFER) - shape.cost - shape.carried;
  if (gain <= 0) return;
  Repeat repeat = {arena_copy(stream->arena, finder->spare, usable * sizeof(uint32_t)), usable,
                   length, finder->tails, gain};
  VEC_PUSH(stream->arena, finder->repeats, repeat);
}

// A collision costs no more than a vain attempt.
static uint32_t with_distances(const Finder *finder, uint32_t at, uint32_t length) {
  uint64_t hash = finder->stream->tokens[at];
  for (uint32_t i = 0; i < 3; i++) {
    uint32_t distance = finder->stream->distances[at][i];
    hash = hash << 8 | (distance <= 3 * length + i ? distance : 0);
  }
  return (uint32_t)((hash * 0x9e3779b97f4a7c15 >> 32) * finder->token_count >> 32) + 1;
}

// The token that would make the sequence at this anchor one longer, or zero.
static uint32_t next_token(const Finder *finder, uint32_t anchor, uint32_t length) {
  const Stream *stream = finder->stream;
  uint32_t at = finder->tails ? anchor - length : anchor + length, token = stream->tokens[at];
  if (!token) return 0;
  const Insn *insn = stream->insns[at];
  if (finder->tails && length && insn->function->has_scanned_frame &&
      !(insn->flags & INSN_EPILOGUE))
    return 0;
  if (finder->tails)
    return length || (leaves(insn) && !(insn->flags & INSN_CONDITIONAL)) ? token : 0;
  bool is_conditional_call = insn_is_call(insn) && insn->flags & INSN_CONDITIONAL;
  return leaves(insn) || is_conditional_call || (length && insn_is_call(stream->insns[at - 1])) ? 0
         : stream->distances ? with_distances(finder, at, length)
                             : token;
}

// Brings equal next tokens together, in their order. Returns how many anchors have company.
static uint32_t partition(Finder *finder, uint32_t *anchors, uint32_t count, uint32_t length) {
  const uint32_t PLACED = 1U << 31;
  uint32_t *tally = finder->tally, *tokens = finder->spare + count, used = 0;
  for (uint32_t i = 0; i < count; i++) tally[tokens[i] = next_token(finder, anchors[i], length)]++;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t *slot = &tally[tokens[i]], size = *slot;
    if (!tokens[i] || size == 1) continue;
    if (!(size & PLACED)) {
      *slot = PLACED | used;
      used += size;
    }
    finder->spare[(*slot)++ & ~PLACED] = anchors[i];
  }
  for (uint32_t i = 0; i < count; i++) tally[tokens[i]] = 0;
  memcpy(anchors, finder->spare, used * sizeof *anchors);
  return used;
}

static void extend(Finder *finder, uint32_t *anchors, uint32_t count, uint32_t length) {
  if (length) record(finder, anchors, count, length);
  if (length == MAX_LENGTH) return;
  count = partition(finder, anchors, count, length);
  for (uint32_t first = 0, end; first < count; first = end) {
    uint32_t token = next_token(finder, anchors[first], length);
    for (end = first + 1; end < count && next_token(finder, anchors[end], length) == token;) end++;
    extend(finder, anchors + first, end - first, length + 1);
  }
}

RepeatList find_repeats(const Stream *stream) {
  uint32_t token_count = stream->distances ? 4 * stream->count : stream->token_count;
  Finder finder = {stream, .token_count = token_count,
                   .tally = NEW_ARRAY(stream->arena, uint32_t, token_count + 1),
                   .spare = NEW_ARRAY(stream->arena, uint32_t, 2 * (size_t)stream->count)};
  uint32_t *anchors = NEW_ARRAY(stream->arena, uint32_t, stream->count);
  for (int tails = 0; tails < (stream->distances ? 1 : 2); tails++) {
    finder.tails = tails;
    for (uint32_t at = 0; at < stream->count; at++) anchors[at] = at;
    extend(&finder, anchors, stream->count, 0);
  }
  return finder.repeats;
}

static bool comes_before(const Repeat *a, const Repeat *b) {
  if (a->gain != b->gain) return a->gain > b->gain;
  return a->length != b->length ? a->length > b->length : a->starts[0] < b->starts[0];
}

void sift_down(RepeatList *queue, size_t at) {
  Repeat moved = queue->items[at];
  for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
    child +=
        child + 1 < queue->count && comes_before(&queue->items[child + 1], &queue->items[child]);
    if (!comes_before(&queue->items[child], &moved)) break;
    queue->items[at] = queue->items[child];
  }
  queue->items[at] = moved;
}

void make_queue(RepeatList *repeats) {
  for (size_t at = repeats->count / 2; at--;) sift_down(repeats, at);
}

void drop_taken(Repeat *repeat, const bool *taken) {
  uint32_t kept = 0;
  for (uint32_t i = 0; i < repeat->count; i++)
    if (!memchr(taken + repeat->starts[i], true, repeat->length))
      repeat->starts[kept++] = repeat->starts[i];
  repeat->count = kept;
}

// Where two paths of one function end alike and then go to the same place, one jumps into the
// other.
//
// No body is needed, since one copy stays where it is. Each path ends in a jump or a return, or
// runs on into the place that the others jump to. The new jump is itself the end of a path, so a
// further round may join what comes before it.
#include "rewrite/repeats.h"

enum { MAX_LENGTH = 96, MAX_CANDIDATES = 32, MAX_ROUNDS = 3 };

typedef struct End {
  uint64_t goal; // equal for paths of one function that go on alike
  uint32_t at;   // in the stream
} End;

typedef struct Match {
  uint32_t copy;   // where the copy that stays begins
  uint32_t length; // without the end itself
} Match;

typedef struct Crosser {
  Stream stream;
  uint32_t *arrivals; // at each place
  VEC(End) ends;
} Crosser;

static uint32_t target_place(const Stream *stream, uint32_t at) {
  return at + (uint32_t)(stream->insns[at]->target - stream->insns[at]);
}

static void find_ends(Crosser *crosser) {
  const Stream *stream = &crosser->stream;
  for (uint32_t at = 1, function = 0; at < stream->count; at++) {
    const Insn *insn = stream->insns[at];
    crosser->arrivals[at] = stream->arrivals[at + 1] - stream->arrivals[at];
    if (!insn) function = at;
    if (!insn || !stream->tokens[at] || insn_continues(insn) ||
        (is_local_jump(insn) && insn->writes & insn->target->live))
      continue;
    uint64_t goal = is_local_jump(insn) ? target_place(stream, at)
                                        : (uint64_t)(function + 1) << 32 | stream->tokens[at];
    VEC_PUSH(stream->arena, crosser->ends, (End){goal, at});
  }
}

static int compare_ends(const void *a, const void *b) {
  return COMPARE(((const End *)a)->goal, ((const End *)b)->goal);
}

// Two branches are alike if they go to one place, or equally far within the matched code.
static bool are_alike(const Stream *stream, uint32_t at, uint32_t other, uint32_t end) {
  if (!stream->tokens[at] || !stream->tokens[other]) return false;
  const Insn *a = stream->insns[at], *b = stream->insns[other];
  if (!is_local_jump(a) || !is_local_jump(b))
    return stream->tokens[at] == stream->tokens[other] &&
           (!insn_is_call(a) || a->context == b->context);
  if (a->target > a && target_place(stream, at) <= end)
    return stream->tokens[at] == stream->tokens[other];
  return a->target == b->target && a->key == b->key && !((a->flags ^ b->flags) & INSN_CONDITIONAL);
}

static bool follows(const Stream *stream, uint32_t at, uint32_t flags) {
  return stream->insns[at - 1] && stream->insns[at - 1]->flags & flags;
}

// The longest code before `end` that is entered only at its start, and also lies before `other`.
static Match match(const Crosser *crosser, uint32_t end, uint32_t other) {
  const Stream *stream = &crosser->stream;
  Match best = {0};
  uint32_t entries = 0, limit = MIN(MAX_LENGTH + 1, MAX(end, other) - MIN(end, other));
  for (uint32_t length = 1; length < limit && are_alike(stream, end - length, other - length, end);
       length++) {
    uint32_t at = end - length;
    entries += crosser->arrivals[at + 1];
    if (is_local_jump(stream->insns[at]) && target_place(stream, at) - at - 1 < length) entries--;
    if (!entries && !follows(stream, at, INSN_GLUED | INSN_IN_LOOP) &&
        !follows(stream, other - length, INSN_GLUED))
      best = (Match){other - length, length};
  }
  return best;
}

static uint32_t replace(Crosser *crosser, uint32_t end, Match found) {
  Stream *stream = &crosser->stream;
  uint32_t start = end - found.length;
  Insn *first = stream->insns[start], *last = stream->insns[end], *copy = stream->insns[found.copy];
  Code *code = first->function->code;
  Insn jump = {.offset = first->offset,
               .size = last->offset + last->size - first->offset,
               .ref = code_local_ref(code, first, copy->offset),
               .live = first->live,
               .flags = INSN_MADE | (first->flags & (INSN_ENTERED | INSN_BOUNDARY)),
               .flow = FLOW_JUMP,
               .bytes = first->bytes,
               .target = copy,
               .function = first->function};
  if (!stream->program->rewriter->make_transfer(stream->program, code, &jump)) return 0;
  const uint64_t *addresses = stream->addresses;
  if (MAX(addresses[start], addresses[found.copy]) - MIN(addresses[start], addresses[found.copy]) <
      jump.reach)
    jump.cost = jump.near_cost;
  uint32_t cost = (uint32_t)(addresses[end] - addresses[start]) + last->likely_cost;
  if (cost <= jump.cost) return 0;
  for (uint32_t at = start; at <= end; at++) {
    stream->insns[at]->flags |= INSN_DELETED;
    stream->tokens[at] = 0;
  }
  *first = jump;
  code->changed = true;
  crosser->arrivals[found.copy]++;
  return cost - jump.cost;
}

static uint32_t join(Crosser *crosser, const End *end) {
  const Stream *stream = &crosser->stream;
  if (!stream->tokens[end->at]) return 0;
  Match best = {0};
  if (is_local_jump(stream->insns[end->at])) best = match(crosser, end->at, (uint32_t)end->goal);
  const End *oldest = end - MIN(end - crosser->ends.items, MAX_CANDIDATES);
  for (const End *other = end; other > oldest && (--other)->goal == end->goal;) {
    Match found = stream->tokens[other->at] ? match(crosser, end->at, other->at) : (Match){0};
    if (found.length > best.length) best = found;
  }
  return best.length ? replace(crosser, end->at, best) : 0;
}

static uint64_t join_all(Program *program) {
  Arena arena = {0};
  Crosser crosser = {.stream = make_stream(program, &arena)};
  crosser.arrivals = NEW_ARRAY(&arena, uint32_t, crosser.stream.count);
  find_ends(&crosser);
  VEC_SORT(crosser.ends, compare_ends);
  uint64_t saved = 0;
  FOR_EACH_REF (const End *end, crosser.ends) saved += join(&crosser, end);
  arena_release(&arena);
  resolve_targets(program);
  return saved;
}

void cross_jumps(Program *program) {
  if (!pass_is_on(&program->link->options, PASS_MERGE_TAILS)) return;
  compute_liveness(program);
  for (int round = 0; round < MAX_ROUNDS && join_all(program); round++) estimate_layout(program);
}

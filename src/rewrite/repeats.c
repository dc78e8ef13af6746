// Suffixes of the stream are sorted one token at a time, and only as deep as they stay equal, so
// the work is the total length of what repeats. Each group on the way is one sequence with all of
// its occurrences. Called bodies grow forwards from any instruction, and end at the first call.
// Tails grow backwards from a return or a jump.
//
// A sequence may hold branches, if they stay inside it and nothing else branches into it.
#include "rewrite/repeats.h"

enum { LEAST_TRANSFER = 2 };

typedef struct Finder {
  const Stream *stream;
  bool tails;
  RepeatList repeats;
  uint32_t token_count;
  uint32_t *tally, *spare; // by token, and for partitioning
  uint32_t *anchors;       // where the occurrences start, or for tails where they end
  uint32_t *group_sizes;   // at the first anchor of each group
} Finder;

// One sequence, with a range of the anchors.
typedef struct Group {
  uint32_t first, count, length;
} Group;

static bool may_cut_after(const Stream *stream, uint32_t at) {
  return !(stream->traits[at].flags & TRAIT_GLUED);
}

// False unless its branches stay inside it. Counts those that arrive after its first instruction.
static bool is_closed(const Finder *finder, uint32_t start, uint32_t length, uint32_t *arrivals) {
  const Traits *traits = finder->stream->traits + start;
  Insn *const *insns = finder->stream->insns + start;
  bool may_reach_end = !finder->tails && !(traits[length - 1].flags & TRAIT_CALL);
  for (uint32_t i = 0; i < length; i++) {
    if (!(traits[i].flags & TRAIT_BRANCH)) continue;
    ptrdiff_t to = insns[i]->target - insns[0];
    if (to < 0 || to >= (ptrdiff_t)length + may_reach_end) return false;
    *arrivals += to > 0 && to < length;
  }
  return true;
}

static void record(Finder *finder, Group group) {
  const Stream *stream = finder->stream;
  const uint32_t *anchors = finder->anchors + group.first;
  uint32_t length = group.length, back = finder->tails ? length - 1 : 0, usable = 0, arrivals = 0;
  const Traits *traits = stream->traits + anchors[0] - back;
  int64_t cost = 0, carried = 0;
  uint8_t flags = 0;
  for (uint32_t i = 0; i < length; i++) {
    cost += traits[i].cost;
    carried += traits[i].carried;
    flags |= traits[i].flags;
  }
  if (group.count * (cost - LEAST_TRANSFER) <= cost + carried ||
      (flags & TRAIT_BRANCH && !is_closed(finder, anchors[0] - back, length, &arrivals)))
    return;
  for (uint32_t i = 0, free_from = 0; i < group.count; i++) {
    uint32_t start = anchors[i] - back, end = start + length;
    if (start < free_from || stream->arrivals[end] - stream->arrivals[start + 1] != arrivals ||
        !may_cut_after(stream, start - 1) || !may_cut_after(stream, end - 1))
      continue;
    finder->spare[usable++] = start;
    free_from = end;
  }
  int64_t gain = usable * (cost - LEAST_TRANSFER) - cost - carried;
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
static inline uint32_t next_token(const Finder *finder, uint32_t anchor, uint32_t length) {
  const Stream *stream = finder->stream;
  uint32_t at = finder->tails ? anchor - length : anchor + length, token = stream->tokens[at];
  uint8_t flags = stream->traits[at].flags;
  if (finder->tails) return flags & (length ? TRAIT_IN_TAIL : TRAIT_ENDS_TAIL) ? token : 0;
  if (!token || !(flags & TRAIT_IN_BODY) || (length && stream->traits[at - 1].flags & TRAIT_CALL))
    return 0;
  return stream->distances ? with_distances(finder, at, length) : token;
}

// Brings equal next tokens together, in their order. Returns how many anchors have company.
static uint32_t partition(Finder *finder, Group group) {
  const uint32_t PLACED = 1U << 31, count = group.count;
  uint32_t *anchors = finder->anchors + group.first, *sizes = finder->group_sizes + group.first;
  uint32_t *tally = finder->tally, *tokens = finder->spare + count, used = 0, differences = 0;
  for (uint32_t i = 0; i < count; i++) {
    tokens[i] = next_token(finder, anchors[i], group.length);
    differences |= tokens[i] ^ tokens[0];
  }
  if (!differences) return sizes[0] = tokens[0] && count > 1 ? count : 0;
  if (count == 2) return 0;
  for (uint32_t i = 0; i < count; i++) tally[tokens[i]]++;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t *slot = &tally[tokens[i]], size = *slot;
    if (!tokens[i] || size == 1) continue;
    if (!(size & PLACED)) {
      *slot = PLACED | used;
      sizes[used] = size;
      used += size;
    }
    finder->spare[(*slot)++ & ~PLACED] = anchors[i];
  }
  for (uint32_t i = 0; i < count; i++) tally[tokens[i]] = 0;
  memcpy(anchors, finder->spare, used * sizeof *anchors);
  return used;
}

static void extend(Finder *finder, Group group) {
  if (group.length) record(finder, group);
  if (group.length == finder->stream->longest) return;
  uint32_t end = group.first + partition(finder, group);
  for (uint32_t first = group.first, count; first < end; first += count) {
    count = finder->group_sizes[first];
    extend(finder, (Group){first, count, group.length + 1});
  }
}

RepeatList find_repeats(const Stream *stream) {
  uint32_t token_count = stream->distances ? MAX(4 * stream->count, 1 << 14) : stream->token_count;
  Finder finder = {stream,
                   .token_count = token_count,
                   .tally = NEW_ARRAY(stream->arena, uint32_t, token_count + 1),
                   .spare = NEW_ARRAY(stream->arena, uint32_t, 2 * (size_t)stream->count),
                   .anchors = NEW_ARRAY(stream->arena, uint32_t, stream->count),
                   .group_sizes = NEW_ARRAY(stream->arena, uint32_t, stream->count)};
  for (int tails = 0; tails < (stream->distances ? 1 : 2); tails++) {
    finder.tails = tails;
    uint32_t count = 0;
    for (uint32_t at = 0; at < stream->count; at++) {
      finder.anchors[count] = at;
      count += next_token(&finder, at, 0) != 0;
    }
    extend(&finder, (Group){0, count, 0});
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

// Replaces repeated sequences with calls and jumps to one copy, greatest saving first.
//
// What a repeat saves depends on where its body goes, since a near call is shorter, and on which
// link register is free at each use. It also falls as other repeats take its instructions. So the
// queue holds upper bounds, and a repeat is planned exactly when it comes to the top. It is used if
// it is still the best, and whatever uses it could not serve go back in the queue.
//
// A springboard is the case of one instruction: a near call to a body that is only a far jump.
#include "base/pages.h"
#include "base/text.h"
#include "rewrite/queue.h"

enum { MANY_USES = 2048, MANY_REACHES = 128, PLANS_AT_ONCE = 256 };

typedef struct Use {
  uint32_t start;
  int32_t far_gain, near_gain;
} Use;

typedef struct Plan {
  int64_t gain;  // in this round
  int64_t worth; // with what springboards are likely to add later
  uint32_t reach;
  uint8_t link;
  const Code *after; // the body's place
  VEC(Use) uses;
} Plan;

// What a body may follow.
typedef struct Slot {
  uint32_t group;
  uint64_t end;
  const Code *code;
} Slot;

typedef struct Sharer {
  Program *program;
  Stream stream;
  bool *taken;     // by place in the stream
  VEC(Slot) slots; // by address
  Queue queue;
  const Ranked *unplanned; // in the queue
  struct Planner *planners[MAX_THREADS];
} Sharer;

// One thread's.
typedef struct Planner {
  Arena arena;
  Plan plans[2];
} Planner;

static uint64_t end_of(const Code *code) { return code->address + code->size; }

// A script may line up a table in a section of its own with whatever it places next.
static bool may_be_followed(const Code *code) {
  bool is_table = code->opaque || (code->functions.count && VEC_LAST(code->functions).frozen);
  return !code->falls_through && !code->section->keep &&
         (!is_table || starts_with(code->section->name, ".text"));
}

static void find_slots(Sharer *sharer) {
  FOR_EACH (const OutputSection *output, sharer->program->link->outputs)
    FOR_EACH (const Item *item, output->items)
      for (size_t i = 0; i < item->sections.count; i++) {
        Code *code = code_of(sharer->program, item->sections.items[i]);
        const Code *next = i + 1 < item->sections.count
                               ? code_of(sharer->program, item->sections.items[i + 1])
                               : NULL;
        if (code && may_be_followed(code) && !(next && next->anchored))
          VEC_PUSH(sharer->stream.arena, sharer->slots,
                   (Slot){sharer->program->groups.items[code->section->id], end_of(code), code});
      }
}

// The last slot in the use's group that is not past the address, or failing that the next one.
static const Code *slot_before(const Sharer *sharer, uint32_t section, uint64_t address) {
  uint32_t group = sharer->program->groups.items[section];
  const Slot *slots = sharer->slots.items;
  size_t low = 0, high = sharer->slots.count;
  while (low < high) {
    const Slot *slot = &slots[(low + high) / 2];
    if (slot->group < group || (slot->group == group && slot->end <= address))
      low = (low + high) / 2 + 1;
    else high = (low + high) / 2;
  }
  for (size_t at = low - (low > 0); at <= low && at < sharer->slots.count; at++)
    if (slots[at].group == group) return slots[at].code;
  return NULL;
}

static bool is_near(const Sharer *sharer, const Plan *plan, const Code *slot, const Use *use) {
  uint64_t address = sharer->stream.addresses[use->start];
  return MAX(address, end_of(slot)) - MIN(address, end_of(slot)) < plan->reach;
}

static int32_t gain_of(const Sharer *sharer, const Plan *plan, const Use *use) {
  return is_near(sharer, plan, plan->after, use) ? use->near_gain : use->far_gain;
}

static int32_t bonus_of(const Use *use) { return MAX(use->near_gain, 0) - MAX(use->far_gain, 0); }

// Slides a window over the uses, to find the slot where being near saves most.
static void choose_slot(const Sharer *sharer, Plan *plan) {
  const uint64_t *addresses = sharer->stream.addresses;
  const Use *uses = plan->uses.items;
  const Code *previous = NULL;
  int64_t best = -1, inside = 0;
  plan->after = NULL;
  for (size_t i = 0, low = 0, high = 0; i < plan->uses.count && (!i || plan->reach); i++) {
    const Code *slot = slot_before(sharer, sharer->stream.sections[uses[i].start],
                                   addresses[uses[i].start] + plan->reach - 1);
    if (!slot || slot == previous) continue;
    previous = slot;
    for (; high < plan->uses.count && addresses[uses[high].start] < end_of(slot) + plan->reach;
         high++)
      inside += bonus_of(&uses[high]);
    for (; low < high && addresses[uses[low].start] + plan->reach <= end_of(slot); low++)
      inside -= bonus_of(&uses[low]);
    if (inside <= best) continue;
    best = inside;
    plan->after = slot;
    if (low == high) continue;
    // The middle of the window leaves room for the code to move.
    const Code *middle =
        slot_before(sharer, sharer->stream.sections[uses[i].start],
                    (addresses[uses[low].start] + addresses[uses[high - 1].start]) / 2);
    if (is_near(sharer, plan, middle, &uses[low]) && is_near(sharer, plan, middle, &uses[high - 1]))
      plan->after = middle;
  }
}

// Where calls have only one length, a body is best placed for its own final jump. Returns what
// that saves.
static int32_t place_by_callee(const Sharer *sharer, Plan *plan, const Insn *exit) {
  if (plan->reach || !exit->reach || !exit->target) return 0;
  const Code *callee = exit->target->function->code;
  uint64_t address = callee->address + exit->target->offset;
  const Code *slot = slot_before(sharer, exit->function->code->section->id, address);
  if (!slot || MAX(address, end_of(slot)) - MIN(address, end_of(slot)) > exit->reach * 3 / 4)
    return 0;
  plan->after = slot;
  return exit->cost - exit->near_cost;
}

// What springboards will save among the uses that are far from the body.
static int64_t springboard_gain(const Sharer *sharer, const Plan *plan, int64_t jump_cost) {
  int64_t total = 0, inside = 0;
  uint64_t window_end = 0;
  FOR_EACH_REF (const Use *use, plan->uses) {
    if (use->far_gain <= 0 || is_near(sharer, plan, plan->after, use)) continue;
    if (sharer->stream.addresses[use->start] >= window_end) {
      total += MAX(inside - jump_cost, 0);
      inside = 0;
      window_end = sharer->stream.addresses[use->start] + plan->reach * 3 / 2;
    }
    inside += bonus_of(use);
  }
  return total + MAX(inside - jump_cost, 0);
}

// How a called body leaves: by its final call, which becomes a jump, or by a new return.
static bool make_exit(const Sharer *sharer, const Insn *last, uint8_t link, Registers live,
                      Insn *exit) {
  if (insn_is_call(last)) {
    *exit = *last;
    exit->flow = last->flow == FLOW_CALL ? FLOW_JUMP : FLOW_JUMP_INDIRECT;
    exit->flags &= ~(uint32_t)INSN_SAVES_LINK;
  } else {
    *exit =
        (Insn){.flow = FLOW_RETURN, .link = link, .offset = last->offset + last->size, .size = 2};
  }
  exit->flags |= INSN_MADE;
  exit->live = live | register_bit(link);
  return sharer->program->rewriter->make_transfer(sharer->program, last->function->code, exit);
}

static bool make_entry(const Sharer *sharer, const Repeat *repeat, uint8_t link, Insn *entry) {
  const Rewriter *rewriter = sharer->program->rewriter;
  *entry = (Insn){.size = 2, .flags = INSN_MADE | INSN_UNSHARED, .link = link};
  return !repeat->is_tail && rewriter->make_entry && rewriter->make_entry(sharer->program, entry);
}

typedef struct Summary {
  Registers touched; // apart from the link of a final call
  uint32_t flags;
  int32_t body_cost;
  bool has_calls;
} Summary;

static Summary summarize(const Sharer *sharer, const Repeat *repeat) {
  Summary summary = {0};
  for (uint32_t i = 0; i < repeat->length; i++) {
    const Insn *insn = sharer->stream.insns[repeat->starts[0] + i];
    summary.touched |=
        insn->reads | (insn->writes & ~(insn_is_call(insn) ? register_bit(insn->link) : 0));
    summary.flags |= insn_is_call(insn) && !(insn->flags & INSN_MADE) ? 0 : insn->flags;
    summary.body_cost += insn->cost + insn->carried;
    summary.has_calls |= insn_is_call(insn);
  }
  return summary;
}

static void add_use(const Sharer *sharer, Arena *arena, const Repeat *repeat, Plan *plan,
                    uint32_t start) {
  Insn *first = sharer->stream.insns[start];
  if (!repeat->is_tail && first->live & register_bit(plan->link)) return;
  const Code *code = sharer->program->by_id.items[sharer->stream.sections[start]];
  Insn transfer = {.ref = {.symbol = code->self},
                   .live = first->live,
                   .flags = INSN_MADE,
                   .flow = repeat->is_tail ? FLOW_JUMP : FLOW_CALL,
                   .link = plan->link,
                   .function = first->function};
  if (!sharer->program->rewriter->make_transfer(sharer->program, code, &transfer)) return;
  int32_t cost =
      (int32_t)(sharer->stream.addresses[start + repeat->length] - sharer->stream.addresses[start]);
  if (!transfer.reach) transfer.near_cost = transfer.cost;
  plan->reach = MAX(plan->reach, transfer.reach - transfer.reach / 16);
  if (cost > transfer.near_cost)
    VEC_PUSH(arena, plan->uses, (Use){start, cost - transfer.cost, cost - transfer.near_cost});
}

// A call to a body that makes no call itself may have none.
static uint32_t context_of(const Sharer *sharer, const Repeat *repeat, uint32_t start) {
  for (uint32_t i = 0; i < repeat->length; i++) {
    const Insn *insn = sharer->stream.insns[start + i];
    if (insn_is_call(insn) && insn->context) return insn->context;
  }
  return 0;
}

// The first context that two uses have.
static uint32_t common_context(const Sharer *sharer, const Repeat *repeat) {
  enum { LOOK_BACK = 16 };
  for (uint32_t i = 1; i < repeat->count; i++) {
    uint32_t context = context_of(sharer, repeat, repeat->starts[i]);
    for (uint32_t other = i - MIN(i, LOOK_BACK); other < i; other++)
      if (context_of(sharer, repeat, repeat->starts[other]) == context) return context;
  }
  return context_of(sharer, repeat, repeat->starts[0]);
}

static Registers live_at_last(const Sharer *sharer, const Repeat *repeat, const Plan *plan) {
  Registers live = 0;
  FOR_EACH (Use use, plan->uses) live |= sharer->stream.insns[use.start + repeat->length - 1]->live;
  return live;
}

static void plan_with_link(const Sharer *sharer, Arena *arena, const Repeat *repeat,
                           const Summary *summary, uint8_t link, Plan *plan) {
  const Insn *last = sharer->stream.insns[repeat->starts[0] + repeat->length - 1];
  plan->gain = plan->worth = plan->reach = plan->uses.count = 0;
  plan->link = link;
  if (!repeat->is_tail && (link == LINK_STACK ? summary->flags & INSN_USES_STACK
                                              : summary->touched & register_bit(link)))
    return;
  // While such a body runs, a debugger takes its caller's frame to be as at the final call.
  if (!repeat->is_tail && insn_is_call(last) && summary->flags & INSN_SETS_FRAME) return;
  bool unwinds = repeat->is_tail && summary->has_calls;
  uint32_t context = unwinds ? common_context(sharer, repeat) : 0;
  for (uint32_t i = 0; i < repeat->count; i++) {
    const Insn *first = sharer->stream.insns[repeat->starts[i]];
    // Bodies that push their return address do not nest, which bounds the stack that they add.
    if (link == LINK_STACK && !repeat->is_tail && first->function->code->shared) continue;
    if (!unwinds || context_of(sharer, repeat, repeat->starts[i]) == context)
      add_use(sharer, arena, repeat, plan, repeat->starts[i]);
  }
  if (plan->uses.count < 2) return;
  Insn entry, exit;
  int64_t body_cost = summary->body_cost;
  if (make_entry(sharer, repeat, link, &entry)) body_cost += entry.cost;
  if (!repeat->is_tail && !make_exit(sharer, last, link, live_at_last(sharer, repeat, plan), &exit))
    return;
  if (!repeat->is_tail) body_cost += exit.cost - (insn_is_call(last) ? last->cost : 0);
  choose_slot(sharer, plan);
  if (!plan->after) return;
  if (!repeat->is_tail) body_cost -= place_by_callee(sharer, plan, &exit);
  // About half of the jumps into a tail or out to a callee can be the one that takes no bytes.
  if (repeat->is_tail || insn_is_call(last)) body_cost--;
  plan->gain = -body_cost;
  FOR_EACH_REF (const Use *use, plan->uses) plan->gain += MAX(gain_of(sharer, plan, use), 0);
  plan->worth = plan->gain;
  if (plan->gain > 0 && pass_is_on(&sharer->program->link->options, PASS_SPRINGBOARDS))
    plan->worth += springboard_gain(sharer, plan, 4);
}

static bool is_wanted(const Sharer *sharer, const Repeat *repeat, const Summary *summary) {
  const Options *options = &sharer->program->link->options;
  const Insn *first = sharer->stream.insns[repeat->starts[0]];
  if (repeat->length == 1 && (first->flow == FLOW_CALL || first->flow == FLOW_JUMP))
    return pass_is_on(options, PASS_SPRINGBOARDS);
  uint64_t size = (uint64_t)summary->body_cost;
  return pass_is_on(options, repeat->is_tail ? PASS_MERGE_TAILS : PASS_OUTLINE) &&
         size >= options->outline_min && (!options->outline_max || size <= options->outline_max);
}

// NULL if it saves nothing.
static const Plan *best_plan(const Sharer *sharer, Planner *planner, Repeat *repeat) {
  const Rewriter *rewriter = sharer->program->rewriter;
  repeat->worth = 0;
  repeat->planned_count = repeat->count;
  if (repeat->count < 2) return NULL;
  for (uint32_t i = 0; i < repeat->count; i++) {
    __builtin_prefetch(sharer->stream.insns[repeat->starts[i]]);
    __builtin_prefetch(sharer->stream.addresses + repeat->starts[i]);
  }
  Summary summary = summarize(sharer, repeat);
  if (!is_wanted(sharer, repeat, &summary)) return NULL;
  const Insn *last = sharer->stream.insns[repeat->starts[0] + repeat->length - 1];
  bool has_choice = !repeat->is_tail && !insn_is_call(last);
  Plan *best = &planner->plans[0], *other = &planner->plans[1];
  best->worth = 0;
  for (size_t i = 0; i < (has_choice ? rewriter->link_count : 1U); i++) {
    plan_with_link(sharer, &planner->arena, repeat, &summary,
                   has_choice ? rewriter->links[i] : last->link, other);
    bool serves_all = other->uses.count == repeat->count;
    if (other->worth > best->worth) {
      Plan *better = other;
      other = best;
      best = better;
    }
    if (serves_all) break; // later registers are no cheaper
  }
  repeat->worth = (uint32_t)MIN(best->worth, INT32_MAX);
  return best->worth > 0 ? best : NULL;
}

static void copy_relocs(Link *link, const Insn *from, Section *body, uint32_t origin) {
  const Section *section = from->function->code->section;
  if (is_local_jump(from) || from->flags & (INSN_MADE | INSN_INLINED | INSN_REWORKED)) return;
  for (size_t i = section_first_reloc(section, from->offset);
       i < section->relocs.count && section->relocs.items[i].offset - from->offset < from->size;
       i++) {
    VEC_PUSH(link->arena, body->relocs, section->relocs.items[i]);
    VEC_LAST(body->relocs).offset -= origin;
  }
}

static void copy_insn(Link *link, Code *body, Insn insn, uint32_t origin) {
  insn.offset -= origin;
  insn.ref.offset = insn.offset;
  insn.flags &= ~(uint32_t)(INSN_BOUNDARY | INSN_ENTERED);
  VEC_PUSH(link->arena, body->insns, insn);
  if (insn.stack_change)
    VEC_PUSH(link->arena, body->shared->stack_steps,
             (StackStep){insn.offset + insn.size, insn.stack_change});
}

static Code *make_body(Sharer *sharer, const Repeat *repeat, const Plan *plan, uint32_t start) {
  Link *link = sharer->program->link;
  const Insn *first = sharer->stream.insns[start], *last = first + repeat->length - 1;
  bool ends_in_call = !repeat->is_tail && insn_is_call(last),
       returns = !repeat->is_tail && !ends_in_call;
  Insn entry;
  uint32_t room = make_entry(sharer, repeat, plan->link, &entry) ? entry.size : 0;
  uint32_t base = first->offset - room, size = last->offset + last->size - base;
  Code *body = code_add_body(sharer->program, plan->after, repeat->is_tail ? "tail" : "outline",
                             size + (returns ? 2 : 0));
  Section *origin = first->function->code->section;
  body->variant = first->function->code->variant;
  body->section->alignment = body->alignment = first->function->code->alignment;
  body->section->flags = origin->flags & ~(uint64_t)(SHF_GROUP | SHF_GNU_RETAIN);
  body->section->copied_from = origin->copied_from ? origin->copied_from : origin;
  uint8_t *data = arena_alloc(link->arena, body->section->size);
  memcpy(data + room, origin->data + first->offset, size - room);
  body->section->data = data;
  if (room) copy_insn(link, body, entry, 0);
  SharedCode *shared = body->shared;
  shared->is_called = !repeat->is_tail;
  shared->ends_in_call = ends_in_call;
  shared->link = plan->link;
  shared->context = repeat->is_tail ? context_of(sharer, repeat, start) : 0;
  for (const Insn *insn = first; insn < last + !ends_in_call; insn++) {
    Insn copy = *insn;
    if (is_local_jump(insn))
      copy.ref = (Reloc){0, insn->ref.type, body->self,
                         insn->target > last ? size : insn->target->offset - base};
    copy_relocs(link, insn, body->section, base);
    copy_insn(link, body, copy, base);
  }
  Insn exit;
  if (!repeat->is_tail &&
      make_exit(sharer, last, plan->link, live_at_last(sharer, repeat, plan), &exit))
    copy_insn(link, body, exit, base);
  return body;
}

static void apply(Sharer *sharer, const Repeat *repeat, const Plan *plan) {
  Code *body = NULL;
  FOR_EACH_REF (const Use *use, plan->uses) {
    if (gain_of(sharer, plan, use) <= 0) continue;
    if (!body) body = make_body(sharer, repeat, plan, use->start);
    Insn *first = sharer->stream.insns[use->start];
    code_use_body(sharer->program, first->function->code, first, repeat->length, body);
    memset(sharer->taken + use->start, true, repeat->length);
  }
}

// A body that pays only for its near uses leaves the rest to be planned again. With many of those,
// far apart, that would take quadratic time, and the two halves have nothing to do with each other.
static bool is_best_halved(const Sharer *sharer, const Repeat *repeat, const Plan *plan) {
  const uint64_t *addresses = sharer->stream.addresses;
  if (repeat->count < MANY_USES ||
      addresses[repeat->starts[repeat->count - 1]] - addresses[repeat->starts[0]] <=
          (uint64_t)plan->reach * MANY_REACHES)
    return false;
  size_t served = 0;
  FOR_EACH_REF (const Use *use, plan->uses) served += gain_of(sharer, plan, use) > 0;
  return served < plan->uses.count / 8;
}

static void plan_ahead(void *context, size_t index, Worker *worker) {
  const Sharer *sharer = context;
  Repeat *repeat = &sharer->queue.repeats.items[sharer->unplanned[index].index];
  Repeat planned = *repeat;
  drop_taken(&planned, sharer->taken);
  best_plan(sharer, sharer->planners[worker->number], &planned);
  *repeat = planned;
}

// A plan holds for as long as none of its occurrences is taken, so threads can make the next ones.
static Repeat *next_repeat(Sharer *sharer) {
  if (sharer->queue.next == sharer->unplanned) {
    size_t count = MIN((size_t)(sharer->queue.end - sharer->unplanned), PLANS_AT_ONCE);
    run_workers(NULL, sharer->program->threads, count, plan_ahead, sharer);
    sharer->unplanned += count;
  }
  return queue_take(&sharer->queue);
}

static void halve(Sharer *sharer, Repeat *repeat) {
  repeat->gain = repeat->worth;
  Repeat rest = *repeat;
  repeat->count /= 2;
  rest.starts += repeat->count;
  rest.count -= repeat->count;
  queue_put_back(&sharer->queue, repeat);
  queue_add(&sharer->queue, rest);
}

// Returns the bytes that it saved.
static uint64_t consider(Sharer *sharer, Repeat *repeat) {
  drop_taken(repeat, sharer->taken);
  bool is_known = repeat->planned_count == repeat->count && repeat->worth < repeat->gain &&
                  repeat->count < MANY_USES;
  const Plan *plan = is_known ? NULL : best_plan(sharer, sharer->planners[0], repeat);
  if (!repeat->worth) return 0;
  if (plan && is_best_halved(sharer, repeat, plan)) {
    halve(sharer, repeat);
    return 0;
  }
  bool is_best = plan && repeat->worth >= repeat->gain;
  if (is_best) apply(sharer, repeat, plan);
  else repeat->gain = repeat->worth;
  queue_put_back(&sharer->queue, repeat);
  return is_best ? (uint64_t)plan->gain : 0;
}

uint64_t share_repeats(Program *program) {
  Arena arena = {0};
  Sharer sharer = {program, .stream = make_stream(program, &arena)};
  sharer.stream.call_cost = program->rewriter->shortest_call;
  sharer.taken = NEW_ARRAY(&arena, bool, sharer.stream.count);
  sharer.queue = make_queue(&arena, find_repeats(&sharer.stream));
  sharer.unplanned = sharer.queue.next;
  for (size_t i = 0; i < program->threads; i++)
    sharer.planners[i] = arena_alloc(&arena, sizeof(Planner) + CACHE_LINE);
  find_slots(&sharer);
  uint64_t saved = 0;
  for (Repeat *repeat; (repeat = next_repeat(&sharer));) saved += consider(&sharer, repeat);
  for (size_t i = 0; i < program->threads; i++) arena_release(&sharer.planners[i]->arena);
  arena_release(&arena);
  resolve_targets(program);
  return saved;
}

// Gives functions better neighbours, once the order is settled otherwise.
//
// A jump to the function that comes next takes no bytes, and a function that unwinds as the one
// before it does needs no entry in the index. A move is made if that outweighs the short jumps that
// it loses. What it does to the distances between other functions is allowed for by its size alone.
#include "arch/arm/rewrite.h"
#include "model/code_fetching.h"

enum { PASSES = 3, BYTES_MOVED_PER_GAIN = 128 };
// Without these, long chains and the targets of very many jumps would take quadratic time.
enum { MAX_WALK = 64, MAX_JUMPS = 1024 };

// A jump that may be short. An end without a node has a fixed address.
typedef struct Jump {
  const struct Node *nodes[2];
  int64_t offsets[2];
  uint32_t reach;
  int saving;
} Jump;

typedef struct Node {
  Code *code;
  struct Row *row;
  struct Node *previous, *next;
  struct Node *jumps_to;        // at its very end, and to that one's start
  uint64_t first_way, last_way; // to unwind; zero for a body that is never on the stack
  VEC(Jump) short_jumps;        // from it and to it
  bool is_moving;
} Node;

// The sections of one pattern that may move, after one that does not.
typedef struct Row {
  Item *item;
  size_t first;
  Node *head;
  VEC(Node *) jumpers;
} Row;

typedef struct Mover {
  Program *program;
  Arena arena;
  Node **by_id;
} Mover;

static Node *node_of(const Mover *mover, const Insn *insn) {
  return mover->by_id[insn->function->code->id];
}

static uint64_t way_to_unwind(const UnwindEntry *entry) {
  if (entry_cannot_unwind(entry)) return CANNOT_UNWIND;
  return entry->extab ? (uintptr_t)entry->extab << 1 : (uint64_t)entry->how << 1 | 1;
}

static Node *add_node(Mover *mover, Row *row, Code *code, Node *previous) {
  Link *link = mover->program->link;
  Node *node = mover->by_id[code->section->id] = NEW(&mover->arena, Node);
  *node = (Node){.code = code, .row = row, .previous = previous};
  if (previous) previous->next = node;
  const UnwindEntry *entry = code->shared ? arm_body_entry(mover->program, code) : NULL;
  if (entry) node->first_way = node->last_way = way_to_unwind(entry);
  if (code->shared) return node;
  node->first_way = way_to_unwind(arm_entry_at(link, code->section, 0));
  node->last_way = way_to_unwind(arm_entry_at(link, code->section, code->section->size));
  return node;
}

static bool has_pool(const Code *code) {
  for (size_t i = 0; code->shared && i < code->insns.count; i++)
    if (insn_kind_is(&code->insns.items[i], KIND_LOAD)) return true;
  return false;
}

static int64_t offset_of(const Node *node, const Insn *insn) {
  const Code *code = insn->function->code;
  return (int64_t)((node ? 0 : code->address) + code_estimate_offset(code, insn->offset));
}

static void add_jump(Mover *mover, const Insn *insn) {
  if (insn->flow != FLOW_JUMP || !insn->target || !insn->reach) return;
  Node *from = node_of(mover, insn), *to = node_of(mover, insn->target);
  if (from == to) return;
  Jump jump = {{from, to},
               {offset_of(from, insn), offset_of(to, insn->target)},
               insn->reach,
               insn->cost - insn->near_cost};
  if (from) VEC_PUSH(&mover->arena, from->short_jumps, jump);
  if (to) VEC_PUSH(&mover->arena, to->short_jumps, jump);
  if (!from || !to || from->row != to->row || insn != &VEC_LAST(from->code->insns) ||
      insn_continues(insn) || insn == insn->function->first ||
      insn->target != to->code->insns.items || has_pool(from->code))
    return;
  from->jumps_to = to;
  VEC_PUSH(&mover->arena, from->row->jumpers, from);
}

static int64_t address_of(const Jump *jump, int end, int64_t shift) {
  const Node *node = jump->nodes[end];
  return jump->offsets[end] +
         (node ? (int64_t)node->code->address + (node->is_moving ? shift : 0) : 0);
}

static int64_t saving_of(const Jump *jump, int64_t shift) {
  int64_t distance = address_of(jump, 0, shift) - address_of(jump, 1, shift);
  return MAX(distance, -distance) < jump->reach ? jump->saving : 0;
}

static int64_t jumps_gain(Node *first, const Node *end, int64_t shift) {
  int64_t gain = 0;
  for (Node *node = first; node != end; node = node->next) node->is_moving = true;
  for (const Node *node = first; node != end; node = node->next)
    FOR_EACH_REF (const Jump *jump, node->short_jumps)
      gain += saving_of(jump, shift) - saving_of(jump, 0);
  for (Node *node = first; node != end; node = node->next) node->is_moving = false;
  return gain;
}

static bool runs_into_next(const Node *node) { return node->next && node->jumps_to == node->next; }

static uint64_t way_before(const Node *node) {
  for (int left = MAX_WALK; left && node && !node->last_way; left--) node = node->previous;
  return node ? node->last_way : CANNOT_UNWIND;
}

static uint64_t way_after(const Node *node) {
  for (int left = MAX_WALK; left && node && !node->first_way; left--) node = node->next;
  return node ? node->first_way : CANNOT_UNWIND;
}

// What is saved by having [first, last] between `before` and `after`, rather than nothing.
static int64_t worth_between(const Node *before, const Node *first, const Node *last,
                             const Node *after) {
  int64_t jumps = (before->jumps_to == first) + (after && last->jumps_to == after) -
                  (after && before->jumps_to == after);
  const Node *described = first;
  while (described != last && !described->first_way) described = described->next;
  if (!described->first_way) return 2 * jumps;
  uint64_t left = way_before(before), right = way_after(after);
  int64_t entries = (left != described->first_way) + (way_before(last) != right) - (left != right);
  return 2 * jumps - INDEX_ENTRY_SIZE * entries;
}

static bool try_move(Node *first, Node *last, Node *before) {
  Node *old_before = first->previous, *end = last->next;
  if (!old_before || !before || before == old_before || old_before->code->falls_through ||
      last->code->falls_through || before->code->falls_through)
    return false;
  int64_t size = 0;
  size_t jumps = 0;
  for (const Node *node = first; node != end; node = node->next) {
    jumps += node->short_jumps.count;
    if (node == before || jumps > MAX_JUMPS) return false;
    size += node->code->size;
  }
  int64_t shift = (int64_t)(before->code->address + before->code->size - first->code->address);
  if (shift > 0) shift -= size;
  int64_t gain = worth_between(before, first, last, before->next) -
                 worth_between(old_before, first, last, end) + jumps_gain(first, end, shift);
  if (gain * BYTES_MOVED_PER_GAIN <= size) return false;
  for (Node *node = first; node != end; node = node->next) node->code->address += (uint64_t)shift;
  old_before->next = end;
  if (end) end->previous = old_before;
  first->previous = before;
  last->next = before->next;
  if (last->next) last->next->previous = last;
  before->next = first;
  return true;
}

static Node *chain_start(Node *node) {
  for (int left = MAX_WALK; left && node->previous && runs_into_next(node->previous); left--)
    node = node->previous;
  return node;
}

static Node *chain_end(Node *node) {
  for (int left = MAX_WALK; left && runs_into_next(node); left--) node = node->next;
  return node;
}

// The last of the neighbours, in one direction, that unwind in the same way.
static Node *run_bound(Node *node, bool forwards) {
  uint64_t way = node->first_way;
  Node *at = node;
  for (int left = MAX_WALK; left && at; left--, at = forwards ? at->next : at->previous) {
    if (!at->first_way) continue;
    if (at->first_way != way || at->last_way != way) break;
    node = at;
  }
  return node;
}

static void join_runs(Mover *mover, Node *head) {
  Map latest = {0};
  for (Node *node = head, *next; node; node = next) {
    Node *last = node->first_way ? run_bound(node, true) : node;
    next = last->next;
    if (!node->first_way) continue;
    Node **other =
        (Node **)map_slot(&mover->arena, &latest, key_of(&node->first_way, sizeof(uint64_t)));
    if (*other && !try_move(chain_start(node), last, chain_end(*other)))
      try_move(chain_start(run_bound(*other, false)), *other, chain_start(node)->previous);
    *other = last;
  }
}

static void improve(Mover *mover, const Row *row) {
  Node *head = row->head;
  bool unwinds = head->first_way > CANNOT_UNWIND;
  for (const Node *node = head->next; node; node = node->next)
    unwinds |= node->first_way > CANNOT_UNWIND;
  for (int pass = 0; pass < PASSES; pass++) {
    if (unwinds) join_runs(mover, head);
    FOR_EACH (Node *node, row->jumpers)
      if (!runs_into_next(node) && !try_move(chain_start(node), node, node->jumps_to->previous))
        try_move(node->jumps_to, chain_end(node->jumps_to), node);
    for (Node *node = head->next; node; node = node->next)
      node->code->address = node->previous->code->address + node->previous->code->size;
  }
}

// The sections of the pattern from this index on may change places.
static size_t first_movable(const Program *program, const Item *item) {
  const Link *link = program->link;
  size_t first = item->sections.count;
  if (!first || !pass_is_on(&link->options, PASS_ORDER_FUNCTIONS) ||
      item->statement->pattern.keep || item_is_sorted(link, item))
    return first;
  for (; first > 1; first--) {
    const Section *section = item->sections.items[first - 1];
    const Code *code = code_of(program, section);
    if (code ? code->anchored : section->size > 0) break;
  }
  return first;
}

// NULL if nothing there can move.
static Row *make_row(Mover *mover, Item *item) {
  Program *program = mover->program;
  size_t first = first_movable(program, item);
  Code *anchor = NULL;
  while (first < item->sections.count &&
         !(anchor = code_of(program, item->sections.items[first - 1])))
    first++;
  if (!anchor) return NULL;
  Row *row = NEW(&mover->arena, Row);
  *row = (Row){item, first, .head = add_node(mover, row, anchor, NULL)};
  Node *last = row->head;
  for (size_t i = first; i < item->sections.count; i++) {
    Code *code = code_of(program, item->sections.items[i]);
    if (code) last = add_node(mover, row, code, last);
  }
  return row;
}

static void list_anew(const Program *program, const Row *row) {
  const SectionList *sections = &row->item->sections;
  const Node *node = row->head;
  for (size_t i = row->first; i < sections->count && node->next; i++)
    if (code_of(program, sections->items[i]))
      sections->items[i] = (node = node->next)->code->section;
}

void arm_choose_neighbours(Program *program) {
  Mover mover = {.program = program};
  mover.by_id = NEW_ARRAY(&mover.arena, Node *, program->by_id.count);
  VEC(Row *) rows = {0};
  FOR_EACH (const OutputSection *output, program->link->outputs)
    FOR_EACH (Item *item, output->items) {
      Row *row =
          output->flags & SHF_EXECINSTR && item->sections.count > 2 ? make_row(&mover, item) : NULL;
      if (row) VEC_PUSH(&mover.arena, rows, row);
    }
  FOR_EACH_CALLER (const Function *function, program->functions, fetch_called_codes)
    FOR_EACH (Exit exit, function->exits)
      if (!exit.is_call) add_jump(&mover, exit.insn);
  FOR_EACH (const Row *row, rows) {
    improve(&mover, row);
    list_anew(program, row);
  }
  arena_release(&mover.arena);
}

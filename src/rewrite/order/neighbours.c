// Gives functions better neighbours, once the order is settled otherwise.
//
// A jump to the function that comes next takes no bytes, and a function that unwinds as the one
// before it does needs no entry in Arm's index. A move is made if that outweighs the short calls
// and jumps that it loses. What it does to other distances is allowed for by its size alone.
#include "format/exidx.h"
#include "rewrite/estimate.h"
#include "rewrite/order/order.h"

enum { PASSES = 3, BYTES_MOVED_PER_GAIN = 256 };
// Without these, long chains and the targets of very many jumps would take quadratic time.
enum { MAX_WALK = 64, MAX_JUMPS = 1024 };

// A call or jump that may be short. An end without a node has a fixed address.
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
  struct Node *jumps_to; // at its very end, and to that one's start
  Borders borders;
  VEC(Jump) short_jumps;     // from it and to it
  Section **sections, **end; // the code's, and the empty ones before it, whose labels it holds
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

static Node *add_node(Mover *mover, Row *row, Code *code, Node *previous) {
  const Program *program = mover->program;
  Node *node = mover->by_id[code->id] = NEW(&mover->arena, Node);
  *node = (Node){.code = code, .row = row, .previous = previous};
  if (previous) previous->next = node;
  if (program->rewriter->borders_of) node->borders = program->rewriter->borders_of(program, code);
  return node;
}

// Whether it would take no bytes if its target came next.
static bool may_vanish(const Node *from, const Exit *exit) {
  const Insn *insn = exit->insn;
  return !exit->is_call && exit->target == exit->code->insns.items && !from->borders.ends_in_data &&
         insn == &VEC_LAST(from->code->insns) && insn != insn->function->first &&
         !(insn->effects.is_conditional || insn->limits.is_frozen) && !insn[-1].limits.is_glued;
}

static void add_jump(Mover *mover, const Code *code, const Exit *exit) {
  if (!exit->code || !exit->reach) return;
  Node *from = mover->by_id[code->id], *to = mover->by_id[exit->code->id];
  if (from == to) return;
  Jump jump = {{from, to},
               {(from ? 0 : (int64_t)code->address) + exit->end,
                (to ? 0 : (int64_t)exit->code->address) +
                    code_estimate_offset(exit->code, exit->target_offset)},
               exit->reach - exit->reach / 32,
               (int)exit_saving(exit, code)};
  if (from && jump.saving) VEC_PUSH(&mover->arena, from->short_jumps, jump);
  if (to && jump.saving) VEC_PUSH(&mover->arena, to->short_jumps, jump);
  if (!from || !to || from->row != to->row || !may_vanish(from, exit)) return;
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
  for (int left = MAX_WALK; left && node && !node->borders.last_way; left--) node = node->previous;
  return node ? node->borders.last_way : NO_UNWINDING;
}

static uint64_t way_after(const Node *node) {
  for (int left = MAX_WALK; left && node && !node->borders.first_way; left--) node = node->next;
  return node ? node->borders.first_way : NO_UNWINDING;
}

// What is saved by having [first, last] between `before` and `after`, rather than nothing.
static int64_t worth_between(const Node *before, const Node *first, const Node *last,
                             const Node *after) {
  int64_t jumps = (before->jumps_to == first) + (after && last->jumps_to == after) -
                  (after && before->jumps_to == after);
  const Node *described = first;
  while (described != last && !described->borders.first_way) described = described->next;
  if (!described->borders.first_way) return 2 * jumps;
  uint64_t left = way_before(before), right = way_after(after);
  int64_t entries =
      (left != described->borders.first_way) + (way_before(last) != right) - (left != right);
  return 2 * jumps - EXIDX_ROW_SIZE * entries;
}

static bool try_move(Node *first, Node *last, Node *before) {
  Node *old_before = first->previous, *end = last->next;
  if (!old_before || !before || before == old_before || old_before->code->falls_through ||
      last->code->falls_through || before->code->falls_through)
    return false;
  int64_t gain = worth_between(before, first, last, before->next) -
                 worth_between(old_before, first, last, end);
  if (gain <= 0) return false;
  int64_t size = 0;
  size_t jumps = 0;
  for (const Node *node = first; node != end; node = node->next) {
    jumps += node->short_jumps.count;
    if (node == before || jumps > MAX_JUMPS) return false;
    size += node->code->size;
  }
  int64_t shift = (int64_t)(before->code->address + before->code->size - first->code->address);
  if (shift > 0) shift -= size;
  gain += jumps_gain(first, end, shift);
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
  uint64_t way = node->borders.first_way;
  Node *at = node;
  for (int left = MAX_WALK; left && at; left--, at = forwards ? at->next : at->previous) {
    if (!at->borders.first_way) continue;
    if (at->borders.first_way != way || at->borders.last_way != way) break;
    node = at;
  }
  return node;
}

static void join_runs(Mover *mover, Node *head) {
  Map latest = {0};
  for (Node *node = head, *next; node; node = next) {
    Node *last = node->borders.first_way ? run_bound(node, true) : node;
    next = last->next;
    if (!node->borders.first_way) continue;
    Node **other = (Node **)map_slot(&mover->arena, &latest,
                                     key_of(&node->borders.first_way, sizeof(uint64_t)));
    if (*other && !try_move(chain_start(node), last, chain_end(*other)))
      try_move(chain_start(run_bound(*other, false)), *other, chain_start(node)->previous);
    *other = last;
  }
}

static void improve(Mover *mover, const Row *row) {
  Node *head = row->head;
  bool unwinds = head->borders.first_way > NO_UNWINDING;
  for (const Node *node = head->next; node; node = node->next)
    unwinds |= node->borders.first_way > NO_UNWINDING;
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
  size_t first = item->sections.count;
  if (item->statement->pattern.keep || item_is_sorted(program->link, item)) return first;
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
  Section **sections =
      arena_copy(&mover->arena, item->sections.items, item->sections.count * sizeof(Section *));
  Node *last = row->head;
  last->end = sections + first;
  for (size_t i = first; i < item->sections.count; i++) {
    Code *code = code_of(program, sections[i]);
    if (!code) continue;
    last = add_node(mover, row, code, last);
    last->sections = last->previous->end;
    last->end = sections + i + 1;
  }
  return row;
}

static void list_anew(const Row *row) {
  Section **next = row->item->sections.items + row->first;
  for (const Node *node = row->head->next; node; node = node->next)
    for (Section **section = node->sections; section < node->end; section++) *next++ = *section;
}

void choose_neighbours(Program *program) {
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
    FOR_EACH_REF (const Exit *exit, function->exits) add_jump(&mover, function->code, exit);
  FOR_EACH (const Row *row, rows) {
    improve(&mover, row);
    list_anew(row);
  }
  arena_release(&mover.arena);
  estimate_layout(program);
}

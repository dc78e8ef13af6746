// Splits a function's registers into webs, which are the units that renaming moves.
//
// A compiler reuses one register for many unrelated values. A web is one of those: the writes that
// reach a common read, with all of their reads. Each web can take another register by itself, if no
// web that is live at the same time has that one.
//
//     1  mov r3, #0        web A, in r3
//     2  add r3, r3, r0    reads A, and starts web B in r3
//     3  str r3, [r1]      reads B
//     4  mov r0, r3        reads B; the return reads r0, so that web is fixed
//
// The method is union-find over one forward walk. Liveness within the function comes first. Each
// write then makes a node, and so does each register that is live where paths meet. Flowing into
// such a place unites the current node with the one there. A write conflicts with the nodes that
// are live after it, so conflicts need no walk of their own.
//
// The first nodes stand for the registers themselves. A value that has to stay where it is, such as
// an argument or the operand of an instruction that cannot be encoded anew, is united with its
// register's node. Uniting keeps the lower number as the root, so a web is fixed exactly if its
// number is below FIRST_FREE_WEB.
//
// The invariant for renaming is that each web's `current` register is in its `allowed` set or is
// its original one, and differs from that of every web on its list of conflicts. A conflict with a
// fixed web is not listed, but taken out of `allowed`.
#include "rewrite/registers/webs.h"

#include <assert.h>

#include "analysis/spread.h"

// A write to a register, or a place where paths meet with that register live.
typedef struct Node {
  uint32_t parent; // in its web, and at last that web's number
  uint32_t unfit;  // the registers that others need while it is live
  uint8_t reg;
} Node;

// Two nodes, and then two webs, that are live together.
typedef struct Pair {
  uint32_t sides[2];
} Pair;

// What only the building of webs needs to know about an instruction.
typedef struct Point {
  uint32_t live;          // before it, and without what only passes through calls
  uint32_t join;          // the first node for what is live, if paths meet here
  uint32_t reads, writes; // of renamable registers; without operands, see fixed_reads
  uint32_t unfit;         // see Operands
  bool is_tied;
} Point;

// One thread's builder serves all of its functions, so the lists are allocated only once.
typedef struct Builder {
  const Program *program;
  Arena *arena;
  Webs *webs;
  VEC(Node) nodes;
  VEC(Pair) pairs;
  VEC(Point) points; // by instruction
  Registers renamable, live_at_cases;
  Registers named; // by some operand; the others only ever hold what is theirs, and need no nodes
  uint32_t cases;  // the first node for what is live at any case
  uint32_t current[NO_WEB]; // the node of each live register
} Builder;

static Mention *mention_of(const Builder *builder, const Insn *insn) {
  return &builder->webs->mentions.items[insn - builder->webs->function->first];
}

static Point *point_of(const Builder *builder, const Insn *insn) {
  return &builder->points.items[insn - builder->webs->function->first];
}

static inline Registers live_after(const Builder *builder, const Insn *insn) {
  return (insn_continues(insn) && insn + 1 < insn->function->last
              ? point_of(builder, insn + 1)->live
              : 0) |
         (is_local_jump(insn) ? point_of(builder, insn->target)->live : 0) |
         (jumps_to_cases(insn) ? builder->live_at_cases : 0);
}

static inline uint32_t live_before(const Point *point, Registers after) {
  return ((uint32_t)after & ~point->writes) | point->reads;
}

static bool update_live(void *builder, Insn *insn) {
  Point *point = point_of(builder, insn);
  uint32_t old = point->live;
  point->live = live_before(point, live_after(builder, insn));
  return point->live != old;
}

static void find_live(Builder *builder) {
  const Function *function = builder->webs->function;
  for (size_t sweeps = 0, changed = true; changed; sweeps++) {
    if (sweeps >= USUAL_SWEEPS) spread_backwards(function, update_live, builder);
    Registers at_cases = builder->live_at_cases, live = 0;
    changed = false;
    const Insn *looped = function->last; // from here on, a change may reach what was passed already
    Point *point = builder->points.items + builder->webs->mentions.count;
    for (const Insn *insn = function->last; insn-- > function->first;) {
      if (insn->flow != FLOW_NEXT) {
        if (is_local_jump(insn)) looped = MIN(looped, insn->target <= insn ? insn->target : looped);
        live = live_after(builder, insn);
      }
      live = live_before(--point, live);
      if (insn->place.is_entered) builder->live_at_cases |= live;
      changed |= live != point->live && insn >= looped;
      point->live = (uint32_t)live;
    }
    changed |= at_cases != builder->live_at_cases;
  }
}

static inline uint32_t add_node(Builder *builder, Registers reg) {
  uint32_t node = (uint32_t)builder->nodes.count;
  VEC_PUSH(builder->arena, builder->nodes, (Node){node, 0, (uint8_t)reg});
  return node;
}

static uint32_t add_nodes(Builder *builder, Registers set) {
  uint32_t first = (uint32_t)builder->nodes.count;
  FOR_EACH_REGISTER (reg, set & builder->named) add_node(builder, reg);
  return first;
}

static uint32_t root_of(Node *nodes, uint32_t node) {
  while (nodes[node].parent != node) node = nodes[node].parent = nodes[nodes[node].parent].parent;
  return node;
}

static inline void unite(Builder *builder, uint32_t a, uint32_t b) {
  if (a == b) return;
  a = root_of(builder->nodes.items, a);
  b = root_of(builder->nodes.items, b);
  builder->nodes.items[MAX(a, b)].parent = MIN(a, b);
}

static void flow_into(Builder *builder, uint32_t first_node, Registers live) {
  FOR_EACH_REGISTER (reg, live & builder->named)
    unite(builder, builder->current[reg], first_node++);
}

static void pin(Builder *builder, Registers set) {
  FOR_EACH_REGISTER (reg, set & builder->named) unite(builder, builder->current[reg], reg);
}

// Returns the first of the nodes for what is live where several paths meet.
static uint32_t join_at(Builder *builder, const Insn *insn) {
  uint32_t *join = &point_of(builder, insn)->join;
  if (!*join) *join = add_nodes(builder, point_of(builder, insn)->live);
  return *join;
}

static void enter(Builder *builder, const Insn *insn) {
  const Function *function = insn->function;
  Registers live = point_of(builder, insn)->live;
  bool falls_in = insn > function->first && insn_continues(insn - 1);

  if (!falls_in || point_of(builder, insn)->join) {
    uint32_t node = join_at(builder, insn);
    if (falls_in) flow_into(builder, node, live);
    FOR_EACH_REGISTER (reg, live & builder->named) builder->current[reg] = node++;
  }
  if (insn_is_entry(insn)) pin(builder, live);
  if (!insn->place.is_entered) return;
  Registers at_cases = builder->live_at_cases & builder->named;
  FOR_EACH_REGISTER (reg, live & builder->named)
    unite(builder, builder->current[reg],
          builder->cases + __builtin_popcountll(at_cases & (register_bit(reg) - 1)));
}

static void keep_apart(Builder *builder, uint32_t node, Registers others) {
  VEC_RESERVE(builder->arena, builder->pairs, builder->pairs.count + FIRST_FREE_WEB);
  Pair *pair = builder->pairs.items + builder->pairs.count;
  uint32_t unfit = (uint32_t)(others & ~builder->named);
  FOR_EACH_REGISTER (reg, others & builder->named) {
    *pair = (Pair){{node, builder->current[reg]}};
    bool is_fixed = pair->sides[1] < FIRST_FREE_WEB;
    unfit |= (uint32_t)is_fixed << reg;
    pair += !is_fixed;
  }
  builder->nodes.items[node].unfit |= unfit;
  builder->pairs.count = (size_t)(pair - builder->pairs.items);
}

static uint32_t node_of(const Builder *builder, unsigned reg) {
  assert(reg == NO_REGISTER || reg < NO_WEB);
  return reg == NO_REGISTER ? NO_WEB : builder->current[reg];
}

// The two sides of a move hold one value, so that alone does not keep them apart.
static void visit_operands(Builder *builder, Mention *mention, const Point *point,
                           Registers after) {
  const uint8_t *registers = mention->registers;
  for (int i = 1; i < 3; i++) mention->webs[i] = node_of(builder, registers[i]);
  if (register_bit(registers[0]) & builder->renamable) {
    if (!point->is_tied) builder->current[registers[0]] = add_node(builder, registers[0]);
    after &= ~(register_bit(registers[0]) | (mention->is_move ? register_bit(registers[1]) : 0));
    keep_apart(builder, builder->current[registers[0]], after);
  }
  mention->webs[0] = node_of(builder, registers[0]);
  for (int i = 0; point->unfit && i < 3; i++)
    builder->nodes.items[mention->webs[i]].unfit |= point->unfit;
}

static void visit_fixed(Builder *builder, const Point *point, Registers after) {
  Registers writes = point->writes;
  pin(builder, point->reads);
  FOR_EACH_REGISTER (reg, writes & builder->named) builder->current[reg] = reg;
  if (!writes) return;
  FOR_EACH_REGISTER (reg, after & ~writes & builder->named)
    builder->nodes.items[builder->current[reg]].unfit |= (uint32_t)writes;
}

static void connect(Builder *builder) {
  Webs *webs = builder->webs;
  enum { UNUSED_REGISTER = 63 };
  for (unsigned reg = 0; reg < NO_WEB; reg++) builder->current[reg] = add_node(builder, reg);
  add_node(builder, UNUSED_REGISTER);
  builder->cases = add_nodes(builder, builder->live_at_cases);
  FOR_EACH_INSN (insn, webs->function)
    if (is_local_jump(insn)) join_at(builder, insn->target);
  FOR_EACH_INSN (insn, webs->function) {
    Mention *mention = mention_of(builder, insn);
    const Point *point = point_of(builder, insn);
    enter(builder, insn);
    bool is_simple = insn->flow == FLOW_NEXT && insn + 1 < webs->function->last;
    Registers after = is_simple ? point[1].live : live_after(builder, insn);
    if (mention->has_operands) visit_operands(builder, mention, point, after);
    else visit_fixed(builder, point, after);
    if (is_simple) continue;
    if (is_local_jump(insn))
      flow_into(builder, join_at(builder, insn->target), point_of(builder, insn->target)->live);
    if (jumps_to_cases(insn)) flow_into(builder, builder->cases, builder->live_at_cases);
  }
}

// A parent comes before its children, so it has its number by then.
static void number_webs(Builder *builder) {
  Webs *webs = builder->webs;
  Node *nodes = builder->nodes.items;
  uint32_t own = (uint32_t)webs->function->own_registers;
  VEC_RESERVE(builder->arena, webs->webs, builder->nodes.count + 1);
  Web *all = webs->webs.items;
  uint32_t count = 0;
  for (uint32_t at = 0; at < builder->nodes.count; at++) {
    Node *node = &nodes[at];
    if (node->parent == at)
      all[count] = (Web){node->reg, node->reg,
                         .allowed = at >= FIRST_FREE_WEB && own >> node->reg & 1 ? own : 0};
    node->parent = node->parent == at ? count++ : nodes[node->parent].parent;
    all[node->parent].allowed &= ~node->unfit;
  }
  all[count] = (Web){0};
  webs->webs.count = count + 1;
  FOR_EACH_REF (Mention *mention, webs->mentions)
    for (int i = 0; mention->has_operands && i < 3; i++)
      mention->webs[i] = nodes[mention->webs[i]].parent;
}

// Keeps only the conflicts between two free webs, and counts them for each web.
static void restrict_webs(Builder *builder) {
  Web *all = builder->webs->webs.items;
  const Node *nodes = builder->nodes.items;
  Pair *pairs = builder->pairs.items;
  size_t kept = 0;
  for (size_t i = 0, count = builder->pairs.count; i < count; i++) {
    uint32_t a = nodes[pairs[i].sides[0]].parent, b = nodes[pairs[i].sides[1]].parent;
    if (MIN(a, b) < FIRST_FREE_WEB) {
      all[MAX(a, b)].allowed &= ~(1U << MIN(a, b));
      continue;
    }
    pairs[kept++] = (Pair){{a, b}};
    all[a].first_conflict++;
    all[b].first_conflict++;
  }
  builder->pairs.count = kept;
}

// Whether the choice of its registers can change the instruction's size.
static bool has_stake(const Mention *mention) {
  return mention->has_operands && (mention->saving || mention->is_move);
}

// Counts first, and then fills each list from its end.
static void make_lists(Builder *builder) {
  Webs *webs = builder->webs;
  Web *all = webs->webs.items;
  FOR_EACH_REF (const Mention *mention, webs->mentions)
    for (int i = 0; i < 3 && has_stake(mention); i++) all[mention->webs[i]].first_mention++;
  for (size_t i = 1; i < webs->webs.count; i++) {
    all[i].first_conflict += all[i - 1].first_conflict;
    all[i].first_mention += all[i - 1].first_mention;
  }
  // The extra item gives even an empty list an address to count from.
  VEC_RESERVE(builder->arena, webs->conflicts, 2 * builder->pairs.count + 1);
  VEC_RESERVE(builder->arena, webs->mentioned_in, 3 * webs->mentions.count + 1);
  FOR_EACH (Pair pair, builder->pairs)
    for (int i = 0; i < 2; i++)
      webs->conflicts.items[--all[pair.sides[i]].first_conflict] = pair.sides[!i];
  for (uint32_t at = 0; at < webs->mentions.count; at++)
    for (int i = 0; i < 3 && has_stake(&webs->mentions.items[at]); i++)
      webs->mentioned_in.items[--all[webs->mentions.items[at].webs[i]].first_mention] = at;
}

Webs *copy_webs(Arena *arena, const Webs *webs) {
  Webs *copy = NEW(arena, Webs);
  const Web *end = &VEC_LAST(webs->webs);
  *copy = (Webs){webs->function,
                 webs->revision,
                 {arena_copy(arena, webs->mentions.items, webs->mentions.count * sizeof(Mention)),
                  .count = webs->mentions.count},
                 {arena_copy(arena, webs->webs.items, webs->webs.count * sizeof(Web)),
                  .count = webs->webs.count},
                 .conflicts.items = arena_copy(arena, webs->conflicts.items,
                                               end->first_conflict * sizeof(uint32_t)),
                 .mentioned_in.items = arena_copy(arena, webs->mentioned_in.items,
                                                  end->first_mention * sizeof(uint32_t))};
  return copy;
}

static Mention mention_for(const Operands *operands) {
  const uint8_t *registers = operands->registers;
  return (Mention){.short_registers = operands->short_registers,
                   .registers = {registers[0], registers[1], registers[2]},
                   .saving = operands->saving,
                   .has_operands = true,
                   .is_move = operands->is_move,
                   .commutes = operands->commutes,
                   .short_is_tied = operands->short_is_tied};
}

static void find_mentions(Builder *builder, const Revision *revision) {
  Function *function = revision->function;
  Webs *webs = builder->webs;
  size_t count = (size_t)(function->last - function->first);
  webs->function = function;
  webs->revision = revision;
  VEC_RESERVE(builder->arena, webs->mentions, count);
  VEC_RESERVE(builder->arena, builder->points, count);
  webs->mentions.count = count;
  Registers named = 0, renamable = builder->renamable;
  for (size_t at = 0; at < count; at++) {
    const Insn *insn = function->first + at;
    Operands operands;
    if (!freedom_of(revision, insn).is_renamable || insn->history.is_deleted ||
        !builder->program->rewriter->get_operands(builder->program, insn, &operands)) {
      webs->mentions.items[at] = (Mention){.webs = {NO_WEB, NO_WEB, NO_WEB}};
      builder->points.items[at] =
          (Point){.reads = renamable & fixed_reads(builder->program, insn),
                  .writes = renamable & fixed_writes(builder->program, insn)};
      continue;
    }
    webs->mentions.items[at] = mention_for(&operands);
    builder->points.items[at] = (Point){.reads = renamable & insn->reads,
                                        .writes = renamable & insn->writes,
                                        .unfit = operands.unfit,
                                        .is_tied = operands.is_tied};
    named |= insn->reads | insn->writes;
  }
  builder->named = named & builder->renamable;
}

Webs *find_webs(const Program *program, Worker *worker, const Revision *revision) {
  if (!worker->state) {
    Builder *made = worker->state = NEW(worker->arena, Builder);
    *made = (Builder){program, worker->arena, NEW(worker->arena, Webs),
                      .renamable = program->rewriter->renamable};
  }
  assert(!(program->rewriter->renamable >> NO_WEB));
  Builder *builder = worker->state;
  builder->nodes.count = builder->pairs.count = builder->live_at_cases = 0;
  find_mentions(builder, revision);
  find_live(builder);
  connect(builder);
  number_webs(builder);
  restrict_webs(builder);
  make_lists(builder);
  return builder->webs;
}

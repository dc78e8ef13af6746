#include "rewrite/webs.h"

typedef struct Builder {
  const Program *program;
  Arena *arena;
  Webs *webs;
  Registers renamable, live_at_cases;
  uint32_t cases;                   // the first node for what is live at any case
  uint32_t current[FIRST_FREE_WEB]; // the node of each live register
} Builder;

static Mention *mention_of(const Builder *builder, const Insn *insn) {
  return &builder->webs->mentions.items[insn - builder->webs->function->first];
}

static Registers live_after(const Builder *builder, const Insn *insn) {
  return (insn_continues(insn) && insn + 1 < insn->function->last
              ? mention_of(builder, insn + 1)->live
              : 0) |
         (is_local_jump(insn) ? mention_of(builder, insn->target)->live : 0) |
         (jumps_to_cases(insn) ? builder->live_at_cases : 0);
}

static void find_live(Builder *builder) {
  const Function *function = builder->webs->function;
  for (bool changed = true; changed;) {
    changed = false;
    const Insn *looped = function->last; // from here on, a change may reach what was passed already
    for (const Insn *insn = function->last; insn-- > function->first;) {
      if (is_local_jump(insn)) looped = MIN(looped, insn->target <= insn ? insn->target : looped);
      Mention *mention = mention_of(builder, insn);
      Registers live = live_after(builder, insn);
      live = mention->has_operands ? (live & ~insn->writes) | insn->reads
                                   : (live & ~fixed_writes(builder->program, insn)) |
                                         fixed_reads(builder->program, insn);
      live &= builder->renamable;
      if (insn->flags & INSN_ENTERED) builder->live_at_cases |= live;
      changed |= live != mention->live && (insn >= looped || insn->flags & INSN_ENTERED);
      mention->live = live;
    }
  }
}

static uint32_t add_node(Builder *builder, Registers reg) {
  Webs *webs = builder->webs;
  uint32_t node = (uint32_t)webs->parents.count;
  VEC_PUSH(builder->arena, webs->parents, node);
  VEC_PUSH(builder->arena, webs->registers, (uint8_t)reg);
  return node;
}

static uint32_t add_nodes(Builder *builder, Registers set) {
  uint32_t first = (uint32_t)builder->webs->parents.count;
  FOR_EACH_REGISTER (reg, set) add_node(builder, reg);
  return first;
}

static uint32_t root_of(const Webs *webs, uint32_t node) {
  uint32_t *parents = webs->parents.items;
  while (parents[node] != node) node = parents[node] = parents[parents[node]];
  return node;
}

static void unite(Builder *builder, uint32_t a, uint32_t b) {
  a = root_of(builder->webs, a);
  b = root_of(builder->webs, b);
  builder->webs->parents.items[MAX(a, b)] = MIN(a, b);
}

static void flow_into(Builder *builder, uint32_t first_node, Registers live) {
  FOR_EACH_REGISTER (reg, live) unite(builder, builder->current[reg], first_node++);
}

static void pin(Builder *builder, Registers set) {
  FOR_EACH_REGISTER (reg, set & builder->renamable) unite(builder, builder->current[reg], reg);
}

// The first of the nodes for what is live where several paths meet.
static uint32_t join_at(Builder *builder, const Insn *insn) {
  uint32_t *join = &builder->webs->joins.items[insn - insn->function->first];
  if (!*join) *join = add_nodes(builder, mention_of(builder, insn)->live);
  return *join;
}

static void enter(Builder *builder, const Insn *insn) {
  const Function *function = insn->function;
  Registers live = mention_of(builder, insn)->live;
  bool falls_in = insn > function->first && insn_continues(insn - 1);

  if (!falls_in || builder->webs->joins.items[insn - function->first]) {
    uint32_t node = join_at(builder, insn);
    if (falls_in) flow_into(builder, node, live);
    FOR_EACH_REGISTER (reg, live) builder->current[reg] = node++;
  }
  if (is_entry(insn)) pin(builder, live);
  if (!(insn->flags & INSN_ENTERED)) return;
  FOR_EACH_REGISTER (reg, live)
    unite(builder, builder->current[reg],
          builder->cases + __builtin_popcountll(builder->live_at_cases & (register_bit(reg) - 1)));
}

static void add_pair(Builder *builder, uint32_t a, uint32_t b) {
  VEC_PUSH(builder->arena, builder->webs->pairs, a);
  VEC_PUSH(builder->arena, builder->webs->pairs, b);
}

static uint32_t node_of(const Builder *builder, unsigned reg) {
  return reg == NO_REGISTER ? NO_WEB : builder->current[reg];
}

// The two sides of a move hold one value, so that alone does not keep them apart.
static void visit_operands(Builder *builder, Mention *mention, Registers after) {
  const uint8_t *registers = mention->operands.registers;
  for (int i = 1; i < 3; i++) mention->webs[i] = node_of(builder, registers[i]);
  if (register_bit(registers[0]) & builder->renamable) {
    if (!mention->operands.is_tied)
      builder->current[registers[0]] = add_node(builder, registers[0]);
    after &= ~(register_bit(registers[0]) |
               (mention->operands.is_move ? register_bit(registers[1]) : 0));
    FOR_EACH_REGISTER (reg, after)
      add_pair(builder, builder->current[registers[0]], builder->current[reg]);
  }
  mention->webs[0] = node_of(builder, registers[0]);
}

static void visit_fixed(Builder *builder, const Insn *insn, Registers after) {
  Registers writes = fixed_writes(builder->program, insn) & builder->renamable;
  pin(builder, fixed_reads(builder->program, insn));
  FOR_EACH_REGISTER (reg, writes) builder->current[reg] = reg;
  if (!writes) return;
  // Past the webs, a number stands for the instruction whose writes are to be avoided.
  FOR_EACH_REGISTER (reg, after & ~writes)
    add_pair(builder, builder->current[reg], ~(uint32_t)(insn - insn->function->first));
}

static void connect(Builder *builder) {
  Webs *webs = builder->webs;
  for (unsigned reg = 0; reg < FIRST_FREE_WEB; reg++)
    builder->current[reg] = add_node(builder, reg);
  builder->cases = add_nodes(builder, builder->live_at_cases);
  FOR_EACH_INSN (insn, webs->function)
    if (is_local_jump(insn)) join_at(builder, insn->target);
  FOR_EACH_INSN (insn, webs->function) {
    Mention *mention = mention_of(builder, insn);
    enter(builder, insn);
    if (mention->has_operands) visit_operands(builder, mention, live_after(builder, insn));
    else visit_fixed(builder, insn, live_after(builder, insn));
    if (is_local_jump(insn))
      flow_into(builder, join_at(builder, insn->target), mention_of(builder, insn->target)->live);
    if (jumps_to_cases(insn)) flow_into(builder, builder->cases, builder->live_at_cases);
  }
}

static void number_webs(Builder *builder) {
  Webs *webs = builder->webs;
  for (uint32_t node = 0; node < webs->parents.count; node++) {
    uint32_t root = root_of(webs, node), number = (uint32_t)webs->webs.count;
    VEC_PUSH(builder->arena, webs->numbers, root == node ? number : webs->numbers.items[root]);
    uint8_t reg = webs->registers.items[node];
    Registers allowed = node < FIRST_FREE_WEB ? 0 : webs->function->own_registers;
    if (!(allowed & register_bit(reg))) allowed = 0;
    if (root == node) VEC_PUSH(builder->arena, webs->webs, (Web){reg, reg, .allowed = allowed});
  }
  VEC_PUSH(builder->arena, webs->webs, (Web){0});
  FOR_EACH_REF (Mention *mention, webs->mentions)
    for (int i = 0; i < 3; i++) {
      mention->webs[i] = webs->numbers.items[mention->webs[i]];
      webs->webs.items[mention->webs[i]].allowed &= ~mention->operands.unfit;
    }
}

// Leaves the pairs of webs that may both be renamed.
static void restrict_webs(Builder *builder) {
  Webs *webs = builder->webs;
  uint32_t *pairs = webs->pairs.items;
  size_t kept = 0;
  for (size_t i = 0; i < webs->pairs.count; i += 2) {
    uint32_t a = webs->numbers.items[pairs[i]];
    if (pairs[i + 1] >= webs->numbers.count) {
      webs->webs.items[a].allowed &=
          ~fixed_writes(builder->program, webs->function->first + ~pairs[i + 1]);
      continue;
    }
    uint32_t b = webs->numbers.items[pairs[i + 1]];
    if (MIN(a, b) < FIRST_FREE_WEB) {
      webs->webs.items[MAX(a, b)].allowed &= ~register_bit(MIN(a, b));
      continue;
    }
    pairs[kept++] = a;
    pairs[kept++] = b;
  }
  webs->pairs.count = kept;
}

static bool has_stake(const Mention *mention) {
  return mention->has_operands && (mention->operands.saving || mention->operands.is_move);
}

// Counts first, and then fills each list from its end.
static void make_lists(Builder *builder) {
  Webs *webs = builder->webs;
  Web *all = webs->webs.items;
  FOR_EACH (uint32_t web, webs->pairs) all[web].first_conflict++;
  FOR_EACH_REF (const Mention *mention, webs->mentions)
    for (int i = 0; i < 3 && has_stake(mention); i++) all[mention->webs[i]].first_mention++;
  for (size_t i = 1; i < webs->webs.count; i++) {
    all[i].first_conflict += all[i - 1].first_conflict;
    all[i].first_mention += all[i - 1].first_mention;
  }
  // One more, so that even an empty list has an address to count from.
  VEC_RESERVE(builder->arena, webs->conflicts, webs->pairs.count + 1);
  VEC_RESERVE(builder->arena, webs->mentioned_in, 3 * webs->mentions.count + 1);
  for (size_t i = 0; i < webs->pairs.count; i++)
    webs->conflicts.items[--all[webs->pairs.items[i]].first_conflict] = webs->pairs.items[i ^ 1];
  for (uint32_t at = 0; at < webs->mentions.count; at++)
    for (int i = 0; i < 3 && has_stake(&webs->mentions.items[at]); i++)
      webs->mentioned_in.items[--all[webs->mentions.items[at].webs[i]].first_mention] = at;
}

Webs *copy_webs(Arena *arena, const Webs *webs) {
  Webs *copy = NEW(arena, Webs);
  const Web *end = &VEC_LAST(webs->webs);
  *copy = (Webs){webs->function,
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

Webs *find_webs(const Program *program, Worker *worker, Function *function) {
  Arena *arena = worker->arena;
  if (!worker->state) worker->state = NEW(arena, Webs);
  Webs *webs = worker->state;
  Builder builder = {program, arena, webs, .renamable = program->rewriter->renamable};
  webs->function = function;
  webs->mentions.count = webs->webs.count = webs->parents.count = webs->joins.count = 0;
  webs->pairs.count = webs->numbers.count = webs->registers.count = 0;
  FOR_EACH_INSN (insn, function) {
    Mention mention = {.webs = {NO_WEB, NO_WEB, NO_WEB}};
    mention.has_operands = (insn->flags & (INSN_RENAMABLE | INSN_DELETED)) == INSN_RENAMABLE &&
                           program->rewriter->get_operands(program, insn, &mention.operands);
    VEC_PUSH(arena, webs->mentions, mention);
    VEC_PUSH(arena, webs->joins, 0);
  }
  find_live(&builder);
  connect(&builder);
  number_webs(&builder);
  restrict_webs(&builder);
  make_lists(&builder);
  return webs;
}

// Decides which functions are left alone, and which loops keep their speed.
#include "base/text.h"
#include "safety/safety.h"

enum { MAX_DELAY_LOOP = 8, MAX_SHORT_LOOP = 12 }; // instructions

typedef struct Search {
  Arena *arena;
  Function *function;
  bool *seen, cases_seen;
  VEC(Insn *) pending;
} Search;

static void reach(Search *search, Insn *insn) {
  if (!insn || insn->function != search->function || search->seen[insn - search->function->first])
    return;
  search->seen[insn - search->function->first] = true;
  VEC_PUSH(search->arena, search->pending, insn);
}

static void reach_cases(Search *search) {
  if (search->cases_seen) return;
  search->cases_seen = true;
  FOR_EACH_INSN (insn, search->function)
    if (insn->place.is_entered) reach(search, insn);
}

static Search start_search(Arena *arena, Function *function) {
  Search search = {arena, function,
                   .seen = NEW_ARRAY(arena, bool, function->last - function->first)};
  FOR_EACH_INSN (insn, function)
    if (insn_is_entry(insn)) reach(&search, insn);
  return search;
}

static void spread(Search *search, bool stops_at_saved_link) {
  while (search->pending.count) {
    Insn *insn = search->pending.items[--search->pending.count];
    if (stops_at_saved_link && insn->effects.saves_link) continue;
    reach(search, next_to_run(insn));
    if (insn->flow == FLOW_JUMP) reach(search, insn->target);
    if (jumps_to_cases(insn)) reach_cases(search);
  }
}

// Such code is reached by arithmetic on an address, as the rows of a table of jumps are.
static bool has_unreached_code(Arena *arena, Function *function) {
  Search search = start_search(arena, function);
  reach_cases(&search);
  spread(&search, false);
  FOR_EACH_INSN (insn, function)
    if (is_instruction(insn) && insn->flow != FLOW_STOP && !search.seen[insn - function->first])
      return true;
  return false;
}

// While the return address is on the stack on every path, an indirect jump is no tail call.
static void find_switches(Arena *arena, Function *function, Registers link) {
  Search search = start_search(arena, function);
  FOR_EACH_INSN (insn, function)
    if (insn->writes & link && !insn_is_call(insn)) reach(&search, insn);
  spread(&search, true);
  FOR_EACH_INSN (insn, function)
    if (insn->flow == FLOW_JUMP_INDIRECT && !search.seen[insn - function->first])
      insn->flow = FLOW_SWITCH;
}

// The instructions of the loop that this branch closes, if it is short and has no calls; or 0.
static size_t loop_length(const Insn *branch, size_t limit) {
  if (!is_local_jump(branch) || branch->target > branch ||
      (size_t)(branch - branch->target) >= limit)
    return 0;
  uint64_t reached = 1;
  for (const Insn *insn = branch->target; insn < branch; insn++, reached >>= 1) {
    if (!(reached & 1)) continue;
    if (insn_continues(insn) && !insn_is_call(insn)) reached |= 2;
    if (is_local_jump(insn) && insn->target > insn && insn->target <= branch)
      reached |= 1ULL << (insn->target - insn);
  }
  return reached & 1 ? (size_t)(branch - branch->target) + 1 : 0;
}

// What a path has done so far.
typedef struct Effects {
  Registers written;
  bool loads, stores, steps;
  unsigned length;
} Effects;

// Whether a short path leads from here to the branch, and changes only one register, and perhaps a
// volatile variable on the stack.
static bool only_counts(const Program *program, const Insn *insn, const Insn *branch,
                        Effects done) {
  if (!insn || done.length++ == MAX_DELAY_LOOP || !insn_stays_private(insn)) return false;
  done.written |= insn->writes & ~program->rewriter->flags;
  done.loads |= insn->effects.loads;
  done.stores |= insn->effects.stores;
  done.steps |= insn->effects.steps;
  if (done.written & (done.written - 1)) return false;
  if (insn == branch) return done.written && (done.stores ? done.steps : !done.loads);
  return only_counts(program, next_to_run(insn), branch, done) ||
         (is_local_jump(insn) && only_counts(program, insn->target, branch, done));
}

// A loop that only counts is there to take time, and the code around it may be timed too.
static bool is_delay_loop(const Program *program, const Insn *branch) {
  return is_local_jump(branch) && branch->target <= branch &&
         only_counts(program, branch->target, branch, (Effects){0});
}

static bool is_exempt_name(const Link *link, Arena *scratch, const char *name) {
  const char *readable = demangle(scratch, name);
  FOR_EACH (const char *glob, link->options.no_rewrite)
    if (glob_matches(glob, name) || (readable != name && glob_matches(glob, readable))) return true;
  return false;
}

static void freeze_exempt(const Link *link, Arena *scratch, const Code *code) {
  if (!link->options.no_rewrite.count) return;
  bool is_all_exempt = is_exempt(link, code->section);
  size_t next = 0;
  FOR_EACH_REF (Function *function, code->functions) {
    bool is_named = is_all_exempt;
    for (; next < code->symbols.count && code->symbols.items[next]->value < function->end; next++)
      is_named = is_named || is_exempt_name(link, scratch, code->symbols.items[next]->name);
    if (is_named) function_freeze(function, "--no-rewrite");
  }
}

// The fragments of .init, .fini and AVR's .initN run on into each other, some without a stack.
static bool is_fragment(const Section *section) {
  const char *rest = starts_with(section->name, ".init") || starts_with(section->name, ".fini")
                         ? section->name + strlen(".init")
                         : "x";
  return !*rest || *rest == '.' || (*rest >= '0' && *rest <= '9');
}

static const char *reason_to_freeze(const Program *program, Arena *scratch, Function *function) {
  const Section *section = function->code->section;
  if (section->keep || is_fragment(section) || is_c_identifier(section->name))
    return "the script keeps or bounds its section";
  bool is_only_jumped_to = function->first->place.is_boundary && !function->address_taken;
  if (!function->symbol && !(program->rewriter->rewrites_unnamed_code && is_only_jumped_to))
    return "no function symbol bounds it";
  if (has_unreached_code(scratch, function)) return "part of it is reached in an unknown way";
  FOR_EACH_INSN (insn, function) {
    if (is_delay_loop(program, insn)) return "it has a delay loop";
    if (insn->flow == FLOW_CALL && insn->target && insn->target->function == function &&
        insn->target != function->first && insn->link != LINK_STACK && insn->target == insn + 1)
      return "it reads its own address";
  }
  return NULL;
}

// `.org` leaves only its fill behind, and what follows that has to keep its offset.
static bool has_fill_after_code(const Code *code) {
  enum { LEAST_FILL = 12 };
  uint32_t run = 0;
  bool follows_code = false;
  FOR_EACH_IN_CODE (const Insn *insn, code) {
    bool may_fill = insn->effects.may_be_fill;
    follows_code |= !may_fill;
    if (!may_fill) run = 0;
    for (uint32_t i = 0; may_fill && follows_code && i < insn->size; i++) {
      run = insn->bytes[i] == 0 || insn->bytes[i] == 0xff ? run + 1 : 0;
      uint32_t end = insn->offset + i + 1;
      if (run >= LEAST_FILL && section_first_reloc(code->section, end - LEAST_FILL) ==
                                   section_first_reloc(code->section, end))
        return true;
    }
  }
  return false;
}

// The assembler may work out `end - start` itself, so such a label counts even without a use.
static void freeze_before_end_labels(Arena *scratch, const Code *code) {
  const bool *is_end = NULL;
  uint64_t last_label = 0;
  FOR_EACH (const Symbol *label, code->symbols) {
    if (label->type != STT_NOTYPE || label->name[0] == '$' || label->value > code->input_size)
      continue;
    if (!is_end) is_end = code_find_ends(scratch, code);
    const Insn *next = is_end[label->value] ? code_insn_at(code, label->value) : NULL;
    if (is_end[label->value] && (!next || next->flow == FLOW_PADDING ||
                                 (next == next->function->first && next->function->symbol)))
      last_label = label->value;
  }
  FOR_EACH_REF (Function *function, code->functions)
    if (function->start < last_label)
      function_freeze(function, "a label marks the end of some of it");
}

static void freeze_in_code(void *context, Code *code, Worker *worker) {
  const Program *program = context;
  Registers link = register_bit(program->rewriter->links[0]);
  freeze_exempt(program->link, worker->arena, code);
  FOR_EACH_REF (Function *function, code->functions) {
    const char *reason = reason_to_freeze(program, worker->arena, function);
    if (reason) function_freeze(function, reason);
    else if (function->has_cases && link && !function->frozen)
      find_switches(worker->arena, function, link);
  }
  freeze_before_end_labels(worker->arena, code);
  if (has_fill_after_code(code)) code_freeze(code, "has fill that may place what follows");
}

void freeze_unproven(Program *program) {
  Arena scratch = {0};
  each_code(program, &scratch, freeze_in_code, program);
  arena_release(&scratch);
}

static void mark_loops(void *context, Function *function, Worker *worker) {
  (void)context, (void)worker;
  FOR_EACH_INSN (branch, function)
    for (size_t length = loop_length(branch, MAX_SHORT_LOOP); length > 1; length--)
      branch[1 - (ptrdiff_t)length].place.in_loop = true;
}

void protect_loops(Program *program) { each_function(program, NULL, mark_loops, NULL); }

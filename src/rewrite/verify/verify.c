// --verify: runs through each original function and the finished image side by side.
//
// The image is decoded afresh, and edits and plans are not consulted. Calls and jumps into shared
// bodies are followed, with a stack of return addresses, so that every path through the image is
// compared with the path that the original takes. A link register has to be dead in the original
// where it is set, and stay untouched until it is used.
#include <inttypes.h>

#include "rewrite/reduce/reduce.h"
#include "rewrite/rewrite.h"
#include "rewrite/verify/verify.h"

enum { MAX_DEPTH = 8, MAX_HOPS = 64 };

typedef struct Original {
  VEC(Code) codes; // copies, from after folding and renaming
  Code **by_id;
} Original;

typedef struct Return {
  uint64_t address;
  uint8_t link;
} Return;

typedef struct State {
  const Insn *insn;
  uint64_t pc;
  Registers spoiled; // by the original's jumps since its last other instruction
  unsigned depth;
  Return stack[MAX_DEPTH];
} State;

typedef struct Verifier {
  Program *program;
  Arena arena;
  SectionList bodies; // by address
  const Code *code;
  uint64_t (*seen)[2]; // by instruction: 1 + the pc where it was found, and the return address
  VEC(State) pending;
} Verifier;

void remember_original(Program *program) {
  Arena *arena = program->link->arena;
  Original *original = program->original = NEW(arena, Original);
  original->by_id = NEW_ARRAY(arena, Code *, program->by_id.count);
  VEC_RESERVE(arena, original->codes, program->codes.count);
  FOR_EACH (const Code *code, program->codes) {
    VEC_PUSH(arena, original->codes, *code);
    Code *copy = original->by_id[code->section->id] = &VEC_LAST(original->codes);
    copy->insns.items = arena_copy(arena, code->insns.items, code->insns.count * sizeof(Insn));
    copy->functions.items =
        arena_copy(arena, code->functions.items, code->functions.count * sizeof(Function));
    FOR_EACH_REF (Function *function, copy->functions) function->code = copy;
    code_compact(copy);
  }
  FOR_EACH_REF (const Code *copy, original->codes)
    FOR_EACH_REF (Insn *insn, copy->insns)
      if (insn->target)
        insn->target = code_insn_at(original->by_id[insn->target->function->code->section->id],
                                    insn->target->offset);
}

void expect_no_call(const Program *program, const Insn *call) {
  if (!program->original) return;
  code_insn_at(program->original->by_id[call->function->code->id], call->offset)
      ->history.is_deleted = true;
}

// Output sections may overlap in memory, so the function's own is looked in.
static ImageView view_at(const Verifier *verifier, uint64_t address) {
  const OutputSection *output = section_home_of(verifier->code->section, 0)->output;
  uint64_t into = address - output->address;
  if (into >= output->size || output->type == SHT_NOBITS) return (ImageView){.address = address};
  return (ImageView){
      {verifier->program->image.data + output->file_offset + into, output->size - into}, address};
}

static const Section *body_at(const Verifier *verifier, uint64_t address) {
  const OutputSection *output = section_home_of(verifier->code->section, 0)->output;
  Section *const *all = verifier->bodies.items;
  size_t at = 0;
  SKIP_WHILE(at, verifier->bodies.count,
             all[at]->output->index < output->index ||
                 (all[at]->output == output && all[at]->address <= address));
  const Section *body = at ? all[at - 1] : NULL;
  return body && body->output == output && address - body->address < body->new_size ? body : NULL;
}

static Registers links_in_use(const State *state) {
  Registers links = 0;
  for (unsigned i = 0; i < state->depth; i++) links |= register_bit(state->stack[i].link);
  return links;
}

static bool reads_back(const Verifier *verifier, const State *state, const Insn *expected,
                       Readback *found) {
  const Program *program = verifier->program;
  *found = (Readback){0};
  if (!program->rewriter->read_back(program, verifier->code->section, expected,
                                    view_at(verifier, state->pc), found))
    return false;
  bool goes_elsewhere =
      expected->flow == FLOW_CALL || (expected->flow == FLOW_JUMP && !is_local_jump(state->insn));
  return !goes_elsewhere || found->target == reloc_target(program->link, &expected->ref);
}

// Goes through the transfers that stand for no original instruction.
static const char *follow_transfers(const Verifier *verifier, State *state) {
  const Insn *insn = state->insn;
  bool leaves = insn->flow == FLOW_CALL || (insn->flow == FLOW_JUMP && !is_local_jump(insn));
  for (int hops = 0; hops < MAX_HOPS; hops++) {
    if (insn->flow == FLOW_PADDING && !state->depth) return NULL;
    // A jump to the very next address takes no bytes, and what follows is the target's own.
    if (leaves && insn->target && insn->target != insn &&
        state->pc == reloc_target(verifier->program->link, &insn->ref))
      return NULL;
    Readback found = {0};
    // A call to an absent weak function may have become a jump over itself.
    if (leaves && !symbol_is_defined(insn->ref.symbol) && reads_back(verifier, state, insn, &found))
      return NULL;
    if (!verifier->program->rewriter->read_transfer(verifier->program, view_at(verifier, state->pc),
                                                    &found))
      return NULL;
    if (found.flow == FLOW_RETURN) {
      if (!state->depth || found.link != state->stack[state->depth - 1].link) return NULL;
      state->pc = state->stack[--state->depth].address;
      continue;
    }
    const Section *body = body_at(verifier, found.target);
    if (!body || body->address != found.target || body == body_at(verifier, state->pc)) return NULL;
    Registers clobbered = found.clobbers | (found.flow == FLOW_CALL ? register_bit(found.link) : 0);
    if (clobbered & (state->insn->live | links_in_use(state)))
      return "entering a shared body clobbers a live register";
    if (found.flow == FLOW_CALL && state->depth == MAX_DEPTH)
      return "shared bodies nest too deeply";
    if (found.flow == FLOW_CALL)
      state->stack[state->depth++] = (Return){state->pc + found.size, found.link};
    state->pc = found.target;
  }
  return "shared bodies jump in a circle";
}

// Goes through jumps that stay within the function or body, and stand for no instruction either.
static const char *follow_jumps(const Verifier *verifier, State *state) {
  const Rewriter *rewriter = verifier->program->rewriter;
  const Function *function = state->insn->function;
  for (int hops = 0; hops < MAX_HOPS; hops++) {
    const char *problem = follow_transfers(verifier, state);
    Readback jump = {0}, found;
    if (problem || !rewriter->crosses_jumps ||
        !rewriter->read_transfer(verifier->program, view_at(verifier, state->pc), &jump))
      return problem;
    const Section *body = body_at(verifier, state->pc), *section = function->code->section;
    bool stays = body ? body_at(verifier, jump.target) == body
                      : jump.target >= section_address_of(section, function->start) &&
                            jump.target < section_address_of(section, function->end);
    if (jump.flow == FLOW_RETURN || (jump.flow == FLOW_CALL && jump.link == LINK_STACK) || !stays ||
        (reads_back(verifier, state, state->insn, &found) &&
         (found.size || state->insn->flow != FLOW_NEXT)))
      return NULL;
    if ((jump.clobbers | (jump.flow == FLOW_CALL ? register_bit(jump.link) : 0)) &
        ((state->insn->live & ~state->spoiled) | links_in_use(state)))
      return "a jump clobbers a live register";
    state->pc = jump.target;
  }
  return "jumps go in a circle";
}

// Such a jump does nothing but lead to another instruction, so the image need not have it.
static bool only_leads_on(const Insn *insn) {
  if (!is_local_jump(insn) || insn->effects.is_conditional) return false;
  for (int hops = 0; hops < MAX_HOPS; hops++)
    if (insn->history.is_deleted) insn++;
    else if (is_local_jump(insn) && !insn->effects.is_conditional) insn = insn->target;
    else return true;
  return false;
}

static const char *check_in_body(const State *state, const Insn *insn, const Readback *found) {
  if (!state->depth || !found->size) return NULL;
  if ((insn->reads | insn->writes | found->clobbers) & links_in_use(state))
    return "a shared body disturbs its link register";
  if (state->stack[0].link == LINK_STACK && insn->effects.uses_stack)
    return "a called body uses the stack";
  return insn->flow == FLOW_NEXT || is_local_jump(insn) ? NULL : "a called body does not come back";
}

static bool call_ends_body(const State *state) {
  const Insn *insn = state->insn;
  return insn_is_call(insn) && state->depth == 1 && state->stack[0].link == insn->link;
}

// A jump to the next address takes no bytes, so any jump to its place may stand for it too.
static bool has_one_place(const State *state) {
  const Insn *insn = state->insn;
  return !insn->target || is_local_jump(insn) || insn->effects.is_conditional ||
         (insn->flow == FLOW_CALL && !call_ends_body(state));
}

// Compares one instruction, and moves the pc past it.
static const char *compare(Verifier *verifier, State *state, Readback *found) {
  const Insn *insn = state->insn;
  Insn expected = *insn;
  bool ends_body = call_ends_body(state);
  if (ends_body) {
    expected.flow = insn->flow == FLOW_CALL ? FLOW_JUMP : FLOW_JUMP_INDIRECT;
    expected.history.is_made = true;
  }
  if (reads_back(verifier, state, &expected, found)) {
    if (found->clobbers & insn->live) return "it clobbers a live register";
    state->pc = ends_body ? state->stack[--state->depth].address : state->pc + found->size;
    return check_in_body(state, insn, found);
  }
  expected.flow = insn->flow;
  expected.history = insn->history;
  expected.likely_cost = UINT8_MAX;
  if (!insn->target || !is_inlinable(&expected, insn->target))
    return "the image has another instruction or target";
  *found = (Readback){0};
  if (insn->target->flow == FLOW_RETURN || !reads_back(verifier, state, insn->target, found))
    return "the image has another instruction or target";
  state->pc += found->size;
  return check_in_body(state, insn->target, found);
}

static uint64_t address_of(const Insn *insn) {
  return section_address_of(insn->function->code->section, insn->offset);
}

// The function may have been aligned anew, with no-ops.
static bool runs_into(const Verifier *verifier, uint64_t pc, const Insn *next) {
  uint8_t nops[64];
  uint64_t gap = address_of(next) - pc;
  if (!gap) return true;
  Bytes found = view_at(verifier, pc).bytes;
  if (gap > MIN(sizeof nops, found.size)) return false;
  verifier->program->link->target->write_nops(nops, gap);
  return !memcmp(found.data, nops, gap);
}

// A body may span padding that was removed, and has to return before any that stays.
static const char *pass_padding(const Verifier *verifier, State *state) {
  const Insn *padding = state->insn;
  const Insn *now =
      code_insn_at(code_of(verifier->program, verifier->code->section), padding->offset);
  bool stays = now && now->flow == FLOW_PADDING;
  const char *problem = stays ? follow_transfers(verifier, state) : NULL;
  if (problem) return problem;
  state->insn = next_to_run(padding);
  if (stays && state->insn) state->pc = address_of(state->insn);
  return stays && state->depth ? "a called body does not come back" : NULL;
}

static const char *step(Verifier *verifier, State *state) {
  const Insn *insn = state->insn;
  if (insn->flow == FLOW_PADDING) return pass_padding(verifier, state);
  if (insn->history.is_deleted) {
    state->insn++;
    return insn->target->flow == FLOW_RETURN && is_inlinable(insn, insn->target)
               ? NULL
               : "a call was removed";
  }
  if (only_leads_on(insn) && verifier->program->rewriter->crosses_jumps) {
    state->insn = insn->target;
    state->spoiled |= insn->writes;
    return NULL;
  }
  const char *problem = follow_jumps(verifier, state);
  if (problem) return problem;
  state->spoiled = 0;
  uint64_t *seen = verifier->seen[insn - verifier->code->insns.items],
           returns_to = state->depth ? state->stack[0].address : 0;
  if (seen[0] && has_one_place(state)) {
    state->insn = NULL;
    return seen[0] == state->pc + 1 && seen[1] == returns_to
               ? NULL
               : "two paths reach it at different places";
  }
  seen[0] = state->pc + 1;
  seen[1] = returns_to;
  Readback found;
  problem = compare(verifier, state, &found);
  if (problem) return problem;
  if (is_local_jump(insn)) {
    VEC_PUSH(&verifier->arena, verifier->pending, *state);
    VEC_LAST(verifier->pending).insn = insn->target;
    *(found.is_inverted ? &state->pc : &VEC_LAST(verifier->pending).pc) = found.target;
  }
  const Insn *last = insn + (found.consumed ? found.consumed - 1 : 0), *next = next_to_run(last);
  state->insn = next && next->function == insn->function ? last + 1 : NULL;
  if (state->insn || next != last + 1 || runs_into(verifier, state->pc, next)) return NULL;
  State onward = *state;
  onward.insn = next;
  bool arrives = !follow_transfers(verifier, &onward) && runs_into(verifier, onward.pc, next);
  return arrives || body_at(verifier, onward.pc) ? NULL
                                                 : "it no longer runs on into the next function";
}

static void verify_function(Verifier *verifier, const Function *function) {
  Link *link = verifier->program->link;
  verifier->pending.count = 0;
  FOR_EACH_INSN (insn, function)
    if (insn->flow != FLOW_DATA && (insn == function->first || insn_has_label(insn)))
      VEC_PUSH(&verifier->arena, verifier->pending, (State){insn, .pc = address_of(insn)});
  while (verifier->pending.count)
    for (State state = verifier->pending.items[--verifier->pending.count]; state.insn;) {
      const Insn *insn = state.insn;
      const char *problem = step(verifier, &state);
      if (!problem) continue;
      diag_error(link->diag,
                 "--verify: %s\n  at %s\n  near 0x%" PRIx64
                 " in the image; this is a fault in Whittle, which --no-rewrite avoids",
                 problem, link_describe_place(link, function->code->section, insn->offset),
                 state.pc);
      return;
    }
}

static void verify_data(Verifier *verifier, const Function *function) {
  Link *link = verifier->program->link;
  FOR_EACH_INSN (insn, function) {
    Readback found;
    if (insn->flow == FLOW_DATA &&
        !reads_back(verifier, &(State){insn, .pc = address_of(insn)}, insn, &found))
      diag_error(link->diag, "--verify: the image has other data\n  at %s",
                 link_describe_place(link, function->code->section, insn->offset));
  }
}

// Tables among code are checked with their function. In others, a label's low bit has to survive.
static void verify_thumb_bits(const Program *program, const Section *table) {
  Link *link = program->link;
  if (!uses_what_it_names(table) || section_is_code(table) || table->edits.count ||
      table->pieces.count || !output_is_loaded(table->output))
    return;
  const uint8_t *contents =
      program->image.data + table->output->file_offset + (table->address - table->output->address);
  FOR_EACH_REF (const Reloc *reloc, table->relocs) {
    bool names_code = reloc->symbol->type == STT_SECTION &&
                      code_is_decoded(code_of(program, reloc->symbol->section)) &&
                      reloc->symbol->section->alignment > 1;
    if (names_code && reloc->addend & 1 && link->target->reloc_types[reloc->type].size == 4 &&
        (table->address + reloc->offset) % 2 == 0 && !(contents[reloc->offset] & 1))
      diag_error(link->diag, "--verify: the address of a label has lost its Thumb bit\n  at %s",
                 link_describe_place(link, table, reloc->offset));
  }
}

static int compare_bodies(const void *left, const void *right) {
  const Section *a = *(Section *const *)left, *b = *(Section *const *)right;
  return a->output != b->output ? COMPARE(a->output->index, b->output->index)
                                : COMPARE(a->address, b->address);
}

void rewrite_verify(Program *program, Bytes image) {
  if (!program || !program->original) return;
  program->image = image;
  verify_folds(program);
  FOR_EACH_SECTION (const Section *section, program->link->sections)
    if (program->link->target->has_thumb_bit) verify_thumb_bits(program, section);
  Verifier verifier = {.program = program};
  FOR_EACH (const SharedCode *shared, program->link->shared_code)
    if (shared->body->live && shared->body->new_size && !shared->is_private)
      VEC_PUSH(&verifier.arena, verifier.bodies, shared->body);
  VEC_SORT(verifier.bodies, compare_bodies);
  FOR_EACH_REF (const Code *code, program->original->codes) {
    const Code *current = code_of(program, code->section);
    if (!current || current->section->output->type == SHT_NOBITS) continue;
    verifier.code = code;
    verifier.seen = arena_alloc(&verifier.arena, code->insns.count * sizeof *verifier.seen);
    FOR_EACH_REF (const Function *function, code->functions) {
      if (function->frozen || function->is_dead) continue;
      verify_function(&verifier, function);
      verify_data(&verifier, function);
    }
  }
  arena_release(&verifier.arena);
}

// Lists the instructions as numbers, with all that finding repeats asks about each. The search then
// runs over a few bytes for each instruction, which stay in the cache where an Insn would not.
#include "rewrite/share/repeats.h"

#include "rewrite/share/dictionary.h"

enum { MAX_LENGTH = 96 };

typedef struct Describer {
  Stream *stream;
  const uint64_t *const *keys;
  Dictionary *dictionary;
} Describer;

static uint8_t traits_of(const Insn *insn) {
  uint8_t common =
      ((insn->limits.is_glued || insn->place.in_loop) ? TRAIT_GLUED : 0) |
      (insn->function->has_scanned_frame && !insn->place.in_epilogue ? 0 : TRAIT_IN_TAIL);
  if (insn->flow == FLOW_NEXT) return common | TRAIT_IN_BODY;
  bool is_conditional = insn->effects.is_conditional, is_branch = is_local_jump(insn);
  bool leaves = insn->flow == FLOW_RETURN || insn->flow == FLOW_JUMP_INDIRECT ||
                (insn->flow == FLOW_JUMP && !is_branch);
  bool is_call = insn_is_call(insn);
  return common | (is_branch ? TRAIT_BRANCH : 0) | (is_call ? TRAIT_CALL : 0) |
         (leaves || (is_call && is_conditional) ? 0 : TRAIT_IN_BODY) |
         (leaves && !is_conditional ? TRAIT_ENDS_TAIL : 0);
}

// Addresses count from the function's start for now, and the gap after it has its size.
static void describe_function(const Describer *describer, Inquiry *inquiry, Function *function) {
  const Stream stream = *describer->stream;
  const uint64_t *keys = describer->keys ? describer->keys[function->index] : NULL;
  uint32_t base = stream.starts[function->index], at = base, id = function->code->id;
  inquiry_enter(inquiry, function->code);
  uint64_t address = 0;
  FOR_EACH_INSN (insn, function) {
    stream.insns[at] = insn;
    stream.addresses[at] = address;
    stream.sections[at] = id;
    inquiry_add(inquiry, insn, keys ? keys[at - base] : insn->key, at);
    stream.traits[at] = (Traits){traits_of(insn), insn->cost, insn->carried};
    stream.arrivals[++at] += insn_has_label(insn);
    if (is_local_jump(insn)) stream.arrivals[base + (insn->target - function->first) + 1]++;
    address += insn_likely_size(insn);
  }
  stream.addresses[at] = address;
}

static void describe_functions(void *context, FunctionList functions, Worker *worker) {
  const Describer *describer = context;
  if (!worker->state) worker->state = inquiry_open(describer->dictionary, worker->arena);
  FOR_EACH (Function *function, functions) describe_function(describer, worker->state, function);
  inquiry_flush(worker->state);
}

// One function's part of the stream.
typedef struct Stretch {
  uint64_t address; // of its section
  uint32_t places;
  bool starts_section;
} Stretch;

typedef VEC(Stretch) StretchList;

static void fetch_functions_ahead(const Program *program, const SectionList *list, size_t at) {
  const Code *code = at + FETCH_BATCH / 2 < list->count
                         ? code_of(program, list->items[at + FETCH_BATCH / 2])
                         : NULL;
  if (code) fetch(code->functions.items);
}

// A gap follows each function, so that no sequence leaves one.
static StretchList give_out_places(Stream *stream) {
  const Program *program = stream->program;
  StretchList in_order = {0};
  VEC_RESERVE(stream->arena, in_order, program->functions.count);
  stream->starts = NEW_ARRAY(stream->arena, uint32_t, program->functions.count);
  FOR_EACH (const OutputSection *output, program->link->outputs)
    FOR_EACH (const Item *item, output->items)
      FOR_EACH_PLACED (const Section *section, program, item) {
        Code *code = code_of(program, section);
        fetch_functions_ahead(program, &item->sections, each_at);
        if (!code) continue;
        FOR_EACH_REF (const Function *function, code->functions) {
          stream->starts[function->index] = stream->count;
          VEC_PUSH(stream->arena, in_order,
                   (Stretch){section->address, (uint32_t)(function->last - function->first) + 1,
                             function == code->functions.items});
          stream->count += VEC_LAST(in_order).places;
        }
      }
  return in_order;
}

static void complete_addresses(const Stream *stream, const StretchList *in_order) {
  uint64_t *addresses = stream->addresses + 1;
  FOR_EACH (Stretch stretch, *in_order) {
    uint64_t base = stretch.starts_section ? stretch.address : addresses[-1];
    for (uint32_t left = stretch.places; left; left--) *addresses++ += base;
  }
}

static void number_tokens(Stream *stream) {
  uint32_t *numbers = NEW_ARRAY(stream->arena, uint32_t, stream->count), count = 0;
  for (uint32_t *token = stream->tokens, *end = token + stream->count; token < end; token++) {
    if (!numbers[*token] && *token) numbers[*token] = ++count;
    *token = numbers[*token];
  }
  stream->token_count = count;
  arena_recycle(stream->arena, numbers, stream->count * sizeof *numbers);
}

typedef struct Completion {
  Stream *stream;
  const StretchList *in_order;
} Completion;

// Each of these runs from the start to the end, so two threads are all that they can use.
static void complete(void *context, size_t part) {
  const Completion *completion = context;
  const Stream *stream = completion->stream;
  if (!part) {
    number_tokens(completion->stream);
    return;
  }
  complete_addresses(stream, completion->in_order);
  uint32_t sum = 0;
  for (uint32_t *at = stream->arrivals, *last = at + stream->count; at <= last; at++)
    *at = sum += *at;
}

Stream make_stream(Program *program, Arena *arena) { return make_stream_of(program, arena, NULL); }

Stream make_stream_of(Program *program, Arena *arena, const uint64_t *const *keys) {
  Stream stream = {program, arena, 1, .longest = MAX_LENGTH};
  StretchList in_order = give_out_places(&stream);
  size_t room = stream.count + 1;
  stream.insns = NEW_ARRAY(arena, Insn *, room);
  stream.addresses = NEW_UNSET(arena, uint64_t, room);
  stream.sections = NEW_UNSET(arena, uint32_t, room);
  stream.tokens = NEW_ARRAY(arena, uint32_t, room);
  stream.arrivals = NEW_ARRAY(arena, uint32_t, room);
  stream.traits = NEW_ARRAY(arena, Traits, room);
  Arena scratch = {0};
  Dictionary dictionary = make_dictionary(&scratch, program, stream.tokens, room);
  each_few_functions(program, &scratch, describe_functions,
                     &(Describer){&stream, keys, &dictionary});
  arena_release(&scratch);
  run_parallel(program->threads, 2, complete, &(Completion){&stream, &in_order});
  return stream;
}

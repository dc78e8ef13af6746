// Turns the program into a string, so that finding repeated code is finding repeated substrings.
//
// Each instruction has a position, and a token: a number that is equal for two instructions only if
// one can stand for the other. Functions follow each other in address order, with one empty
// position between them. Token zero matches nothing, so no repeat crosses that gap or holds an
// instruction that has to stay where it is. With f and g as `add; xor; ret` and `svc; add; xor;
// ret`:
//
//     position   0  1  2  3  4  5  6  7  8  9
//     token      0  1  2  3  0  0  1  2  3  0
//
// Whatever else the search asks about an instruction is copied here too. It then reads about a
// dozen bytes for each, which stay in the cache where an Insn would not.
//
// Threads intern the tokens in any order. They are numbered afterwards by their first position, so
// the stream is the same for any number of threads.
#include "rewrite/share/stream.h"

#include "rewrite/share/interning.h"

enum { MAX_LENGTH = 96 };

typedef struct Tokenizer {
  Stream *stream;
  TokenTable *table;
  KeySource *keys_of;
  void *context;
} Tokenizer;

static uint8_t traits_of(const Insn *insn) {
  uint8_t common =
      (insn->limits.is_glued || insn->place.in_loop ? TRAIT_GLUED : 0) |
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

// `arrivals` gets the count for each position alone, one further on. It is summed later.
static void tokenize_function(const Tokenizer *tokenizer, Function *function, Worker *worker) {
  InternBatch *batch = worker->state;
  const Stream stream = *tokenizer->stream;
  const uint64_t *keys = tokenizer->keys_of
                             ? tokenizer->keys_of(tokenizer->context, function, &worker->scratch)
                             : NULL;
  uint32_t index = function->index, base = stream.starts[index], at = base;
  intern_enter(batch, function->code);
  FOR_EACH_INSN (insn, function) {
    stream.functions[at] = index;
    intern_add(batch, insn, keys ? keys[at - base] : insn->key, at);
    stream.traits[at] = (Traits){traits_of(insn), insn->cost, insn->carried};
    stream.arrivals[++at] += insn_has_label(insn);
    if (is_local_jump(insn)) stream.arrivals[base + (insn->target - function->first) + 1]++;
  }
  if (keys) arena_clear(&worker->scratch);
}

static void tokenize_functions(void *context, FunctionList functions, Worker *worker) {
  const Tokenizer *tokenizer = context;
  if (!worker->state) worker->state = intern_open(tokenizer->table, worker->arena);
  FOR_EACH (Function *function, functions) tokenize_function(tokenizer, function, worker);
  intern_flush(worker->state);
}

static void give_out_positions(Stream *stream) {
  const Program *program = stream->program;
  stream->starts = NEW_ARRAY(stream->arena, uint32_t, program->functions.count);
  FOR_EACH (const OutputSection *output, program->link->outputs)
    FOR_EACH (const Item *item, output->items)
      FOR_EACH_PLACED (const Section *section, program, item) {
        const Code *code = code_of(program, section);
        if (!code) continue;
        FOR_EACH_REF (const Function *function, code->functions) {
          stream->starts[function->index] = stream->count;
          stream->count += (uint32_t)(function->last - function->first) + 1;
        }
      }
}

// Until now a token is some position where it occurs.
static void number_tokens(Stream *stream) {
  uint32_t *numbers = NEW_ARRAY(stream->arena, uint32_t, stream->count), count = 0;
  for (uint32_t *token = stream->tokens, *end = token + stream->count; token < end; token++) {
    if (!numbers[*token] && *token) numbers[*token] = ++count;
    *token = numbers[*token];
  }
  stream->token_count = count;
  arena_recycle(stream->arena, numbers, stream->count * sizeof *numbers);
}

static void sum_arrivals(const Stream *stream) {
  uint32_t sum = 0;
  for (uint32_t *at = stream->arrivals, *last = at + stream->count; at <= last; at++)
    *at = sum += *at;
}

Stream make_stream(Program *program, Arena *arena) {
  return make_stream_with_keys(program, arena, NULL, NULL);
}

Stream make_stream_with_keys(Program *program, Arena *arena, KeySource *keys_of, void *context) {
  Stream stream = {program, arena, 1, .longest = MAX_LENGTH};
  give_out_positions(&stream);
  size_t room = stream.count + 1;
  stream.functions = NEW_UNSET(arena, uint32_t, room);
  stream.tokens = NEW_ARRAY(arena, uint32_t, room);
  stream.arrivals = NEW_ARRAY(arena, uint32_t, room);
  stream.traits = NEW_ARRAY(arena, Traits, room);
  Arena scratch = {0};
  TokenTable table = make_token_table(&scratch, program, stream.tokens, room);
  each_few_functions(program, &scratch, tokenize_functions,
                     &(Tokenizer){&stream, &table, keys_of, context});
  arena_release(&scratch);
  number_tokens(&stream);
  sum_arrivals(&stream);
  return stream;
}

// The gap after a function gets the address of its end.
static void add_addresses(void *context, Code *code, Worker *worker) {
  (void)worker;
  const Stream *stream = context;
  uint64_t address = code->section->address;
  FOR_EACH_REF (const Function *function, code->functions) {
    uint64_t *next = stream->addresses + stream->starts[function->index];
    FOR_EACH_INSN (insn, function) {
      *next++ = address;
      address += insn_likely_size(insn);
    }
    *next = address;
  }
}

void stream_add_addresses(Stream *stream) {
  stream->addresses = NEW_UNSET(stream->arena, uint64_t, stream->count + 1);
  each_code(stream->program, NULL, add_addresses, stream);
}

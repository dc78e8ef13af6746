// Lists the instructions as numbers, with all that finding repeats asks about each. The search then
// runs over a few bytes for each instruction, which stay in the cache where an Insn would not.
#include "rewrite/repeats.h"

enum { MAX_LENGTH = 96, RECENT_BITS = 11 };

static const uint64_t ODD = 0x9e3779b97f4a7c15;

typedef struct Token {
  uint64_t key;
  Referent referent;
  uint32_t type, group, variant, kind;
} Token;

// A Map would take three times as long, and this is done for every instruction in every round.
typedef struct Dictionary {
  // In front of the rest, for instructions that refer to nothing, within one group and variant.
  struct Recent {
    uint64_t key;
    uint32_t era, number;
  } recent[1 << RECENT_BITS];
  uint32_t era, group, variant;
  uint32_t *slots; // the tokens' numbers
  unsigned shift;
  VEC(Token) tokens;
} Dictionary;

static inline bool is_same(const Token *a, const Token *b) {
  return !((a->key ^ b->key) | (a->referent.base != b->referent.base) |
           (a->referent.offset ^ b->referent.offset) | (a->referent.addend != b->referent.addend) |
           (a->type ^ b->type) | (a->group ^ b->group) | (a->variant ^ b->variant) |
           (a->kind ^ b->kind));
}

static inline uint32_t *slot_of(const Dictionary *known, const Token *token) {
  uint64_t hash = (token->key + ((uint64_t)token->group << 40) + token->variant) * ODD;
  hash = (hash ^ hash >> 29 ^ (uintptr_t)token->referent.base) * ODD;
  hash = (hash + (token->referent.offset << 24) + (uint64_t)token->referent.addend) * ODD;
  for (uint64_t at = hash >> known->shift;; at = (at + 1) & UINT64_MAX >> known->shift) {
    uint32_t *slot = &known->slots[at];
    if (!*slot || is_same(&known->tokens.items[*slot - 1], token)) return slot;
  }
}

static bool is_shareable(const Insn *insn) {
  if (insn->flags & (INSN_UNSHARED | INSN_FROZEN | INSN_DELETED) || !is_instruction(insn) ||
      insn->flow == FLOW_SWITCH || insn->flow == FLOW_STOP)
    return false;
  if (insn->flow == FLOW_JUMP_INDIRECT) return !insn->function->has_cases;
  return insn->flow != FLOW_JUMP || is_local_jump(insn) || !(insn->flags & INSN_CONDITIONAL);
}

static uint32_t intern(Stream *stream, Dictionary *known, const Insn *insn, uint64_t key) {
  const Code *code = insn->function->code;
  bool is_made_return = insn->flow == FLOW_RETURN && insn->flags & INSN_MADE;
  Token token = {.key = key,
                 .group = stream->program->groups.items[code->section->id],
                 .variant = code->variant,
                 .kind = insn->flow | (insn_is_call(insn) ? insn->link << 8 : 0) |
                         (insn->flags & INSN_CONDITIONAL) << 16 | is_made_return << 24};
  if (is_local_jump(insn)) {
    token.referent.addend = insn->target - insn;
  } else if (insn->target) {
    token.referent.base = insn->target;
  } else if (insn->ref.symbol && !(insn->flags & INSN_KEY_ONLY)) {
    token.referent = reloc_referent(&insn->ref);
    token.type = insn->ref.type << 1 | insn->ref.symbol->thumb;
  }
  uint32_t *slot = slot_of(known, &token);
  if (*slot) return *slot;
  VEC_PUSH(stream->arena, known->tokens, token);
  return *slot = ++stream->token_count;
}

static uint32_t token_of(Stream *stream, Dictionary *known, const Insn *insn) {
  if (!is_shareable(insn)) return 0;
  uint64_t key = stream->key_of ? stream->key_of(stream->program, insn) : insn->key;
  if (insn->flow != FLOW_NEXT || insn->ref.symbol || insn->target || insn->flags & INSN_CONDITIONAL)
    return intern(stream, known, insn, key);
  struct Recent *recent = &known->recent[key * ODD >> (64 - RECENT_BITS)];
  if (recent->key != key || recent->era != known->era)
    *recent = (struct Recent){key, known->era, intern(stream, known, insn, key)};
  return recent->number;
}

static uint8_t traits_of(const Insn *insn) {
  bool is_conditional = insn->flags & INSN_CONDITIONAL, is_branch = is_local_jump(insn);
  bool leaves = insn->flow == FLOW_RETURN || insn->flow == FLOW_JUMP_INDIRECT ||
                (insn->flow == FLOW_JUMP && !is_branch);
  bool is_call = insn_is_call(insn);
  return (insn->flags & (INSN_GLUED | INSN_IN_LOOP) ? TRAIT_GLUED : 0) |
         (is_branch ? TRAIT_BRANCH : 0) | (is_call ? TRAIT_CALL : 0) |
         (leaves || (is_call && is_conditional) ? 0 : TRAIT_IN_BODY) |
         (leaves && !is_conditional ? TRAIT_ENDS_TAIL : 0) |
         (insn->function->has_scanned_frame && !(insn->flags & INSN_EPILOGUE) ? 0 : TRAIT_IN_TAIL);
}

// A gap follows each function, so that no sequence leaves one.
static void append_function(Stream *stream, Dictionary *known, const Function *function,
                            uint64_t *address) {
  uint32_t base = stream->count, group = stream->program->groups.items[function->code->section->id];
  known->era += group != known->group || function->code->variant != known->variant;
  known->group = group;
  known->variant = function->code->variant;
  FOR_EACH_INSN (insn, function) {
    uint32_t at = stream->count++;
    stream->insns[at] = insn;
    stream->addresses[at] = *address;
    stream->tokens[at] = token_of(stream, known, insn);
    stream->traits[at] = (Traits){traits_of(insn), insn->cost, insn->carried};
    stream->arrivals[at + 1] += (insn->flags & (INSN_BOUNDARY | INSN_ENTERED)) != 0;
    if (is_local_jump(insn)) stream->arrivals[base + (insn->target - function->first) + 1]++;
    *address += insn->flow == FLOW_DATA ? insn->size : insn->likely_cost;
  }
  stream->count++;
}

Stream make_stream(Program *program, Arena *arena) { return make_stream_of(program, arena, NULL); }

Stream make_stream_of(Program *program, Arena *arena,
                      uint64_t (*key)(const Program *, const Insn *)) {
  size_t room = 2;
  FOR_EACH (const Code *code, program->codes) room += code->insns.count + code->functions.count;
  Stream stream = {program,
                   arena,
                   1,
                   NEW_ARRAY(arena, Insn *, room),
                   NEW_ARRAY(arena, uint64_t, room),
                   NEW_ARRAY(arena, uint32_t, room),
                   NEW_ARRAY(arena, uint32_t, room),
                   NEW_ARRAY(arena, Traits, room),
                   .longest = MAX_LENGTH,
                   .key_of = key};
  Dictionary known = {.era = 1, .shift = (unsigned)__builtin_clzll(room + room / 4)};
  VEC_RESERVE(arena, known.tokens, room / 2);
  known.slots = NEW_ARRAY(arena, uint32_t, (UINT64_MAX >> known.shift) + 1);
  FOR_EACH (const OutputSection *output, program->link->outputs)
    FOR_EACH (const Item *item, output->items)
      FOR_EACH (const Section *section, item->sections) {
        const Code *code = code_of(program, section);
        uint64_t address = section->address;
        if (!code) continue;
        FOR_EACH_REF (const Function *function, code->functions)
          append_function(&stream, &known, function, &address);
      }
  for (uint32_t at = 1; at <= stream.count; at++) stream.arrivals[at] += stream.arrivals[at - 1];
  return stream;
}

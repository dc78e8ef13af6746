#include "rewrite/dictionary.h"

enum { RECENT_BITS = 12, WORDS_AT_ONCE = 32 };

static const uint64_t ODD = 0x9e3779b97f4a7c15;

typedef struct Word {
  Token token;
  uint32_t place;
} Word;

// In front of the table, for instructions that refer to nothing or to decoded code.
typedef struct Recent {
  uint64_t key;
  uintptr_t target; // odd for a distance within the function
  uint32_t kind, era;
  uint32_t asker, answer; // places; the second is zero until the first has been looked up
} Recent;

typedef struct Question {
  Word word;
  uint64_t slot;
  Recent *recent;
} Question;

struct Reader {
  const Dictionary *dictionary;
  Arena *arena;
  uint32_t era, group, variant; // an era has one group and variant
  Word *spare;
  size_t waiting;
  Question questions[WORDS_AT_ONCE];
  Recent recents[1 << RECENT_BITS];
};

Dictionary make_dictionary(Arena *arena, const Program *program, uint32_t *answers, size_t places) {
  unsigned shift = (unsigned)__builtin_clzll(places + places / 4);
  return (Dictionary){program, answers, NEW_ARRAY(arena, Word * _Atomic, (UINT64_MAX >> shift) + 1),
                      shift};
}

Reader *reader_open(const Dictionary *dictionary, Arena *arena) {
  Reader *reader = NEW(arena, Reader);
  reader->dictionary = dictionary;
  reader->arena = arena;
  return reader;
}

void reader_enter(Reader *reader, const Code *code) {
  uint32_t group = reader->dictionary->program->groups.items[code->id];
  reader->era += !reader->era || group != reader->group || code->variant != reader->variant;
  reader->group = group;
  reader->variant = code->variant;
}

static uint32_t look_up(Reader *reader, const Question *question) {
  const Dictionary *dictionary = reader->dictionary;
  for (uint64_t at = question->slot;; at = (at + 1) & UINT64_MAX >> dictionary->shift) {
    Word *known = dictionary->slots[at];
    if (!known) {
      if (!reader->spare) reader->spare = NEW(reader->arena, Word);
      *reader->spare = question->word;
      if (atomic_compare_exchange_strong(&dictionary->slots[at], &known, reader->spare)) {
        reader->spare = NULL;
        return question->word.place;
      }
    }
    if (tokens_are_equal(known->token, question->word.token)) return known->place;
  }
}

// The table is far larger than the cache, so questions wait until there are several.
void reader_flush(Reader *reader) {
  const Question *first = reader->questions, *end = first + reader->waiting;
  for (const Question *question = first; question < end; question++) {
    const Word *known = reader->dictionary->slots[question->slot];
    if (known) fetch(known);
    if (known) fetch(&known->place);
  }
  for (const Question *question = first; question < end; question++) {
    uint32_t place = question->word.place;
    uint32_t answer = reader->dictionary->answers[place] = look_up(reader, question);
    if (question->recent && question->recent->asker == place) question->recent->answer = answer;
  }
  reader->waiting = 0;
}

static void ask(Reader *reader, const Insn *insn, uint64_t key, uint32_t place, Recent *recent) {
  const Dictionary *dictionary = reader->dictionary;
  Token token = token_of(dictionary->program, insn, key);
  uint64_t hash = (token.key + ((uint64_t)token.group << 40) + token.variant) * ODD;
  hash = (hash ^ hash >> 29 ^ (uintptr_t)token.referent.base) * ODD;
  hash = (hash + (token.referent.offset << 24) + (uint64_t)token.referent.addend) * ODD;
  fetch((const void *)&dictionary->slots[hash >> dictionary->shift]);
  reader->questions[reader->waiting++] =
      (Question){{token, place}, hash >> dictionary->shift, recent};
  if (reader->waiting == WORDS_AT_ONCE) reader_flush(reader);
}

void reader_add(Reader *reader, const Insn *insn, uint64_t key, uint32_t place) {
  if (!is_shareable(insn)) return;
  if (!insn->target && (insn->flow != FLOW_NEXT || insn->ref.symbol)) {
    ask(reader, insn, key, place, NULL);
    return;
  }
  uintptr_t target =
      is_local_jump(insn) ? (uintptr_t)(insn->target - insn) * 2 + 1 : (uintptr_t)insn->target;
  uint32_t kind = token_kind(insn);
  Recent *recent = &reader->recents[(key + (target << 16)) * ODD >> (64 - RECENT_BITS)];
  if (recent->key != key || recent->target != target || recent->kind != kind ||
      recent->era != reader->era)
    *recent = (Recent){key, target, kind, reader->era, .asker = place};
  if (recent->answer) reader->dictionary->answers[place] = recent->answer;
  else ask(reader, insn, key, place, recent);
}

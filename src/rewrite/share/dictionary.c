#include "rewrite/share/dictionary.h"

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

struct Inquiry {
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

Inquiry *inquiry_open(const Dictionary *dictionary, Arena *arena) {
  Inquiry *inquiry = NEW(arena, Inquiry);
  inquiry->dictionary = dictionary;
  inquiry->arena = arena;
  return inquiry;
}

void inquiry_enter(Inquiry *inquiry, const Code *code) {
  uint32_t group = inquiry->dictionary->program->groups.items[code->id];
  inquiry->era += !inquiry->era || group != inquiry->group || code->variant != inquiry->variant;
  inquiry->group = group;
  inquiry->variant = code->variant;
}

static uint32_t look_up(Inquiry *inquiry, const Question *question) {
  const Dictionary *dictionary = inquiry->dictionary;
  for (uint64_t at = question->slot;; at = (at + 1) & UINT64_MAX >> dictionary->shift) {
    Word *known = dictionary->slots[at];
    if (!known) {
      if (!inquiry->spare) inquiry->spare = NEW(inquiry->arena, Word);
      *inquiry->spare = question->word;
      if (atomic_compare_exchange_strong(&dictionary->slots[at], &known, inquiry->spare)) {
        inquiry->spare = NULL;
        return question->word.place;
      }
    }
    if (tokens_are_equal(known->token, question->word.token)) return known->place;
  }
}

// The table is far larger than the cache, so questions wait until there are several.
void inquiry_flush(Inquiry *inquiry) {
  const Question *first = inquiry->questions, *end = first + inquiry->waiting;
  for (const Question *question = first; question < end; question++) {
    const Word *known = inquiry->dictionary->slots[question->slot];
    if (known) fetch(known);
    if (known) fetch(&known->place);
  }
  for (const Question *question = first; question < end; question++) {
    uint32_t place = question->word.place;
    uint32_t answer = inquiry->dictionary->answers[place] = look_up(inquiry, question);
    if (question->recent && question->recent->asker == place) question->recent->answer = answer;
  }
  inquiry->waiting = 0;
}

static void ask(Inquiry *inquiry, const Insn *insn, uint64_t key, uint32_t place, Recent *recent) {
  const Dictionary *dictionary = inquiry->dictionary;
  Token token = token_of(dictionary->program, insn, key);
  uint64_t hash = (token.key + ((uint64_t)token.group << 40) + token.variant) * ODD;
  hash = (hash ^ hash >> 29 ^ (uintptr_t)token.referent.base) * ODD;
  hash = (hash + (token.referent.offset << 24) + (uint64_t)token.referent.addend) * ODD;
  fetch((const void *)&dictionary->slots[hash >> dictionary->shift]);
  inquiry->questions[inquiry->waiting++] =
      (Question){{token, place}, hash >> dictionary->shift, recent};
  if (inquiry->waiting == WORDS_AT_ONCE) inquiry_flush(inquiry);
}

void inquiry_add(Inquiry *inquiry, const Insn *insn, uint64_t key, uint32_t place) {
  if (!is_shareable(insn)) return;
  if (!insn->target && (insn->flow != FLOW_NEXT || insn->ref.symbol)) {
    ask(inquiry, insn, key, place, NULL);
    return;
  }
  uintptr_t target =
      is_local_jump(insn) ? (uintptr_t)(insn->target - insn) * 2 + 1 : (uintptr_t)insn->target;
  uint32_t kind = token_kind(insn);
  Recent *recent = &inquiry->recents[(key + (target << 16)) * ODD >> (64 - RECENT_BITS)];
  if (recent->key != key || recent->target != target || recent->kind != kind ||
      recent->era != inquiry->era)
    *recent = (Recent){key, target, kind, inquiry->era, .asker = place};
  if (recent->answer) inquiry->dictionary->answers[place] = recent->answer;
  else ask(inquiry, insn, key, place, recent);
}

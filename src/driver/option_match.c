// As in GNU ld, a long name takes one dash or two and may be cut short while it stays unambiguous.
// Its value follows `=` or is the next word. A one-letter name may have its value joined to it.
#include "driver/option_match.h"

#include "base/spelling.h"
#include "base/text.h"

typedef struct Spelling {
  const Option *option;
  const char *name, *key; // with and without dashes
  bool negated;
} Spelling;

typedef struct Matcher {
  Arena *arena;
  VEC(Spelling) spellings;
  Map by_key;
  TextList words;
  size_t next;
  ArgumentList arguments;
} Matcher;

static void add_spelling(Matcher *m, const Option *option, const char *name, bool negated) {
  VEC_PUSH(m->arena, m->spellings, (Spelling){option, name, name + strspn(name, "-"), negated});
}

static void index_spellings(Matcher *m) {
  for (const Option *option = option_table; option->help; option++) {
    for (OptionName name = {0}; option_next_name(option, &name);)
      add_spelling(m, option, arena_text(m->arena, name.text, (size_t)name.length), false);
    if (option->kind == OPTION_SWITCH)
      add_spelling(m, option, arena_format(m->arena, "--no-%s", option->names + 2), true);
  }
  map_reserve(m->arena, &m->by_key, m->spellings.count);
  FOR_EACH_REF (Spelling *spelling, m->spellings)
    *map_slot(m->arena, &m->by_key, text_key(spelling->key)) = spelling;
}

static const Spelling *find(const Matcher *m, const char *key, size_t length) {
  return map_get(&m->by_key, key_of(key, length));
}

static const Spelling *find_abbreviated(const Matcher *m, const char *key, size_t length) {
  const Spelling *found = NULL;
  FOR_EACH_REF (const Spelling *spelling, m->spellings) {
    if (strncmp(spelling->key, key, length) != 0) continue;
    if (found) return NULL;
    found = spelling;
  }
  return found;
}

static void add_problem(Matcher *m, const char *problem) {
  VEC_PUSH(m->arena, m->arguments, (Argument){.problem = problem});
}

static void add_unknown(Matcher *m, const char *word) {
  const char *key = word + strspn(word, "-"), *advice = " (see --help)";
  NearMiss miss = {.typed = arena_text(m->arena, key, strcspn(key, "="))};
  FOR_EACH_REF (const Spelling *spelling, m->spellings)
    if (spelling->key[1] && near_miss_offer(&miss, spelling->key))
      advice = arena_format(m->arena, "; did you mean %s?", spelling->name);
  add_problem(m, arena_format(m->arena, "unknown option %s%s", word, advice));
}

static void add_argument(Matcher *m, const Spelling *spelling, const char *value) {
  const char *wanted = spelling->option->argument;
  if (!value && wanted && wanted[0] != '[') {
    if (m->next == m->words.count || starts_with(spelling->name, "-z ")) {
      add_problem(m, arena_format(m->arena, "%s needs a value: %s", spelling->name, wanted));
      return;
    }
    value = m->words.items[m->next++];
  }
  if (value && !wanted) {
    add_problem(m, arena_format(m->arena, "%s takes no value", spelling->name));
    return;
  }
  VEC_PUSH(m->arena, m->arguments,
           (Argument){spelling->option, spelling->name, value, spelling->negated, NULL});
}

static bool match_long(Matcher *m, const char *key, bool abbreviated) {
  size_t length = strcspn(key, "=");
  if (length < 2) return false;
  const Spelling *spelling = abbreviated ? find_abbreviated(m, key, length) : find(m, key, length);
  if (spelling) add_argument(m, spelling, key[length] ? key + length + 1 : NULL);
  return spelling;
}

// -ofile, or several letters without values, as in -sx.
static bool match_short(Matcher *m, const char *letters) {
  const Spelling *first = find(m, letters, 1);
  if (first && first->option->argument) {
    add_argument(m, first, letters[1] ? letters + 1 : NULL);
    return true;
  }
  for (const char *c = letters; *c; c++)
    if (!find(m, c, 1) || find(m, c, 1)->option->argument) return false;
  for (const char *c = letters; *c; c++) add_argument(m, find(m, c, 1), NULL);
  return true;
}

static void match_z(Matcher *m, const char *keyword) {
  if (!*keyword && m->next < m->words.count) keyword = m->words.items[m->next++];
  if (!match_long(m, arena_format(m->arena, "z %s", keyword), false))
    add_unknown(m, arena_format(m->arena, "-z %s", keyword));
}

static bool match_option(Matcher *m, const char *word) {
  if (word[1] == '-') return match_long(m, word + 2, false) || match_long(m, word + 2, true);
  // -omagic writes a file named magic, and -library links libibrary.a.
  if (word[1] == 'o' || word[1] == 'l') return match_short(m, word + 1);
  return match_long(m, word + 1, false) || match_short(m, word + 1) ||
         match_long(m, word + 1, true);
}

ArgumentList match_options(Arena *arena, TextList words) {
  Matcher m = {.arena = arena, .words = words};
  index_spellings(&m);
  while (m.next < words.count) {
    const char *word = words.items[m.next++];
    if (word[0] != '-' || !word[1]) VEC_PUSH(arena, m.arguments, (Argument){.value = word});
    else if (word[1] == 'z') match_z(&m, word + 2);
    else if (!match_option(&m, word)) add_unknown(&m, word);
  }
  return m.arguments;
}

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

// The C++ ABI's demangler, whose header is C++ only.
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status); // NOLINT

bool ends_with(const char *text, const char *suffix) {
  size_t length = strlen(text), suffix_length = strlen(suffix);
  return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

bool is_c_identifier(const char *text) {
  if (!*text) return false;
  while (isalnum((unsigned char)*text) || *text == '_') text++;
  return !*text;
}

size_t glob_literal_length(const char *pattern) { return strcspn(pattern, "*?["); }

static bool matches_with_classes(const char *pattern, const char *text) {
  size_t literal = glob_literal_length(pattern);
  if (!pattern[literal]) return text_equal(pattern, text);
  if (text_equal(pattern + literal, "*")) return !strncmp(pattern, text, literal);
  return !fnmatch(pattern, text, 0);
}

// fnmatch would be a third of a large link, so it only gets the patterns that need it.
bool glob_matches(const char *pattern, const char *text) {
  const char *after_star = NULL, *tried_at = NULL;
  for (const char *wanted = pattern, *at = text;;) {
    if (*wanted == '*') {
      if (!*++wanted) return true;
      after_star = wanted;
      tried_at = at;
    } else if (*wanted == '[' || *wanted == '\\') {
      return matches_with_classes(pattern, text);
    } else if (*wanted == *at || (*wanted == '?' && *at)) {
      if (!*wanted++) return true;
      at++;
    } else {
      if (!after_star || !*tried_at) return false;
      tried_at = *after_star == '?' ? tried_at + 1 : strchrnul(tried_at + 1, *after_star);
      wanted = after_star;
      at = tried_at;
    }
  }
}

const char *demangle(Arena *arena, const char *name) {
  char *readable = starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
  if (!readable) return name;
  const char *copy = arena_text(arena, readable, strlen(readable));
  free(readable);
  return copy;
}

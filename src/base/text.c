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

bool glob_matches(const char *pattern, const char *text) {
  size_t literal = glob_literal_length(pattern);
  if (!pattern[literal]) return text_equal(pattern, text);
  if (text_equal(pattern + literal, "*")) return !strncmp(pattern, text, literal);
  return !fnmatch(pattern, text, 0);
}

const char *demangle(Arena *arena, const char *name) {
  char *readable = starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
  if (!readable) return name;
  const char *copy = arena_text(arena, readable, strlen(readable));
  free(readable);
  return copy;
}

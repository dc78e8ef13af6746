// Finds which of many globs may match a text, without trying each.
//
// A glob hangs in a trie of literal prefixes, and below that in a trie of the longest literal that
// follows, which may then be anywhere in the rest of the text. A zeroed index is empty.
#pragma once

#include "base/vec.h"

typedef struct GlobIndex {
  struct GlobIndex *child, *sibling, *anywhere;
  SMALL_VEC(void *) values;
  char letter;
} GlobIndex;

typedef VEC(void *) GlobValues;

void glob_index_add(Arena *arena, GlobIndex *index, const char *glob, void *value);
// Appends the value of each glob that matches, and of some that do not. One may come several times.
void glob_index_find(Arena *arena, const GlobIndex *index, const char *text, GlobValues *found);
// What is sure to be matched letter by letter, at the start of a glob.
static inline size_t glob_prefix_length(const char *glob) { return strcspn(glob, "*?[\\"); }

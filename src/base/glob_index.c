#include "base/glob_index.h"

static GlobIndex *child_of(const GlobIndex *node, char letter) {
  GlobIndex *child = node->child;
  while (child && child->letter != letter) child = child->sibling;
  return child;
}

static GlobIndex *add_literal(Arena *arena, GlobIndex *node, const char *glob) {
  for (size_t i = 0, length = glob_prefix_length(glob); i < length; i++) {
    GlobIndex *child = child_of(node, glob[i]);
    if (!child) {
      child = NEW(arena, GlobIndex);
      *child = (GlobIndex){.letter = glob[i], .sibling = node->child};
      node->child = child;
    }
    node = child;
  }
  return node;
}

// The search stops at a class or an escape, and so need not understand those.
static const char *longest_later_literal(const char *glob) {
  const char *longest = "";
  for (const char *at = glob + glob_prefix_length(glob); *at == '*' || *at == '?';
       at += glob_prefix_length(at))
    if (glob_prefix_length(++at) > glob_prefix_length(longest)) longest = at;
  return longest;
}

void glob_index_add(Arena *arena, GlobIndex *index, const char *glob, void *value) {
  GlobIndex *node = add_literal(arena, index, glob);
  const char *later = longest_later_literal(glob);
  if (*later && !node->anywhere) node->anywhere = NEW(arena, GlobIndex);
  if (*later) node = add_literal(arena, node->anywhere, later);
  VEC_PUSH(arena, node->values, value);
}

void glob_index_find(Arena *arena, const GlobIndex *index, const char *text, GlobValues *found) {
  for (const GlobIndex *node = index; node; node = *text ? child_of(node, *text++) : NULL) {
    FOR_EACH (void *value, node->values) VEC_PUSH(arena, *found, value);
    for (const char *at = text; node->anywhere && *at; at++)
      if (child_of(node->anywhere, *at)) glob_index_find(arena, node->anywhere, at, found);
  }
}

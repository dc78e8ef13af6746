// Matches sections to the script's patterns. The patterns hang in a trie of their literal
// prefixes, so a section is tried only against those that begin as its name does. A file's sections
// come together, so each node works out once for each file which of its patterns take that file.
#include "base/file.h"
#include "base/text.h"
#include "layout/items.h"

typedef struct Rule {
  Item *item;
  const SectionPattern *pattern; // NULL takes every section of the file
  size_t order;
  size_t prefix; // the length of the node's prefix
} Rule;

typedef struct Node {
  char letter;
  struct Node *child, *sibling;
  VEC(Rule) rules;
  const InputFile *file;
  VEC(Rule *) for_file;
} Node;

static Node *child_of(const Node *node, char letter) {
  Node *child = node->child;
  while (child && child->letter != letter) child = child->sibling;
  return child;
}

static void add_rule(Arena *arena, Node *node, Rule rule) {
  const char *glob = rule.pattern ? rule.pattern->glob : "";
  rule.prefix = strcspn(glob, "*?[\\");
  for (size_t i = 0; i < rule.prefix; i++) {
    Node *child = child_of(node, glob[i]);
    if (!child) {
      child = NEW(arena, Node);
      *child = (Node){.letter = glob[i], .sibling = node->child};
      node->child = child;
    }
    node = child;
  }
  VEC_PUSH(arena, node->rules, rule);
}

static void build_trie(Link *link, Node *root) {
  size_t order = 0;
  FOR_EACH (Item *top, link->items) {
    if (!top->output) continue;
    FOR_EACH (Item *item, top->output->items) {
      if (item->statement->kind != STATEMENT_PATTERN) continue;
      const InputPattern *input = &item->statement->pattern;
      if (!input->sections.count) add_rule(link->arena, root, (Rule){item, NULL, .order = order++});
      FOR_EACH_REF (const SectionPattern *pattern, input->sections)
        add_rule(link->arena, root, (Rule){item, pattern, .order = order++});
    }
  }
}

// `archive:member`, where either part may be missing.
static bool archive_spec_matches(Link *link, const char *spec, const char *colon,
                                 const InputFile *file) {
  if ((colon != spec) != (file->archive != NULL)) return false;
  if (colon[1] && !glob_matches(colon + 1, file->path)) return false;
  return colon == spec ||
         glob_matches(arena_text(link->arena, spec, (size_t)(colon - spec)), file->archive);
}

static bool file_matches(Link *link, const char *spec, const InputFile *file) {
  if (spec[0] == '*' && !spec[1]) return true;
  const char *colon = strchr(spec, ':');
  if (colon) return archive_spec_matches(link, spec, colon, file);
  if (spec[glob_literal_length(spec)]) return glob_matches(spec, file->path);
  // A plain name may have been found in a library folder.
  const char *path = file->archive ? file->archive : file->path;
  return text_equal(spec, path) || text_equal(spec, path_base_name(path));
}

static bool is_excluded(Link *link, const TextList *specs, const InputFile *file) {
  FOR_EACH (const char *spec, *specs) {
    const char *colon = strchr(spec, ':');
    if (colon ? archive_spec_matches(link, spec, colon, file)
              : glob_matches(spec, file->path) ||
                    (file->archive && glob_matches(spec, file->archive)))
      return true;
  }
  return false;
}

bool section_pattern_matches(Link *link, const SectionPattern *pattern, const Section *section) {
  return glob_matches(pattern->glob, section->name) &&
         !is_excluded(link, &pattern->excluded_files, section->file);
}

static void choose_rules_for(Link *link, Node *node, const InputFile *file) {
  node->file = file;
  node->for_file.count = 0;
  const Item *item = NULL;
  bool takes_file = false;
  FOR_EACH_REF (Rule *rule, node->rules) {
    const InputPattern *input = &rule->item->statement->pattern;
    if (rule->item != item)
      takes_file =
          file_matches(link, input->file, file) && !is_excluded(link, &input->excluded_files, file);
    item = rule->item;
    if (takes_file && !(rule->pattern && is_excluded(link, &rule->pattern->excluded_files, file)))
      VEC_PUSH(link->arena, node->for_file, rule);
  }
}

static bool rule_matches(const Rule *rule, const Section *section) {
  const InputPattern *input = &rule->item->statement->pattern;
  return (!rule->pattern ||
          glob_matches(rule->pattern->glob + rule->prefix, section->name + rule->prefix)) &&
         (section->flags & input->required_flags) == input->required_flags &&
         !(section->flags & input->forbidden_flags);
}

typedef struct Match {
  Rule *first;
  bool keep; // by any matching pattern, not only the first
} Match;

// With `conditions`, notes which conditional output sections would get this writable input.
static Match match(Link *link, Node *node, const Section *section, bool conditions) {
  Match found = {0};
  for (const char *name = section->name; node; node = *name ? child_of(node, *name++) : NULL) {
    if (!node->rules.count) continue;
    if (node->file != section->file) choose_rules_for(link, node, section->file);
    FOR_EACH (Rule *rule, node->for_file) {
      OutputSection *output = rule->item->output;
      if ((output->disabled && !conditions) || !rule_matches(rule, section)) continue;
      if (conditions && output->spec->constraint)
        output->disabled = output->spec->constraint == ONLY_IF_READ_ONLY;
      if (!found.first || rule->order < found.first->order) found.first = rule;
      found.keep |= rule->item->statement->pattern.keep;
    }
  }
  return found;
}

static void decide_conditions(Link *link, Node *root) {
  bool any = false;
  FOR_EACH (Item *item, link->items) {
    if (!item->output || !item->output->spec->constraint) continue;
    item->output->disabled = item->output->spec->constraint == ONLY_IF_WRITABLE;
    any = true;
  }
  if (!any) return;
  FOR_EACH_SECTION (const Section *section, link->sections)
    if (section->live && section->flags & SHF_WRITE) match(link, root, section, true);
  FOR_EACH (Item *item, link->items) {
    if (!item->output || item->output->disabled) continue;
    void **named = map_slot(link->arena, &link->outputs_by_name, text_key(item->output->name));
    if (((OutputSection *)*named)->disabled) *named = item->output;
  }
}

bool section_is_unique(const Link *link, const Section *section) {
  FOR_EACH (const char *glob, link->options.unique_sections)
    if (glob_matches(glob, section->name)) return true;
  return false;
}

void match_sections(Link *link) {
  Node root = {0};
  build_trie(link, &root);
  decide_conditions(link, &root);
  FOR_EACH_SECTION (Section *section, link->sections) {
    if (!section->live) continue;
    Match found = match(link, &root, section, false);
    section->keep |= found.keep;
    section->item = found.first && !section_is_unique(link, section) ? found.first->item : NULL;
    if (section->item ? section->item->output->is_discard
                      : link->options.orphans == ORPHANS_DISCARD) {
      section->discarded = true;
      section->live = false;
    }
  }
}

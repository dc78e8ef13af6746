// Combines the scripts of a link in GNU ld's order: those of -T and -dT, which the options have
// parsed already, then the default script, the ordering file, and the scripts among the inputs.
//
// Without -m, the default script is unknown until an object has been loaded. What the inputs before
// that object have said must still count as later than the default script.
#include <ctype.h>

#include "input/loader.h"

enum { MAX_SCRIPT_INPUTS = 1000 };

// The entry symbol that archives are searched for, or NULL. A partial link searches only for one
// that -e names, and would pass on a name that stays undefined, which an address must not become.
static const char *wanted_entry(const Link *link) {
  const char *given = link->options.entry;
  if (!link->options.relocatable) return given ? given : link->script.entry;
  return given && !isdigit((uint8_t)*given) ? given : NULL;
}

static void require_script_roots(Link *link) {
  const char *entry = wanted_entry(link);
  if (entry) symbol_require(link, entry);
  FOR_EACH (const char *name, link->script.externs) symbol_require(link, name);
}

static void add_default_script(Loader *loader) {
  Link *link = loader->link;
  const char *text = link->options.relocatable ? "" : link->target->default_script(link);
  // People cut the script out from between these lines.
  const char *rule = "==================================================";
  if (link->options.verbose)
    printf("using internal linker script:\n%s\n%s\n%s\n", rule, text, rule);
  script_parse(link->arena, link->diag, &link->script, "<default script>",
               (Bytes){(const uint8_t *)text, strlen(text)});
  if (loader->entry_of_inputs) link->script.entry = loader->entry_of_inputs;
}

static void append_late_statements(Loader *loader) {
  FOR_EACH (Statement *statement, loader->late_statements)
    VEC_PUSH(loader->link->arena, loader->link->script.statements, statement);
  loader->late_statements.count = 0;
}

void complete_main_script(Loader *loader) {
  Link *link = loader->link;
  if (loader->has_main_script || (!link->options.has_script && !link->target)) return;
  loader->has_main_script = true;
  if (!link->options.has_script) add_default_script(loader);
  if (link->options.section_ordering_file)
    script_parse_ordering(link->arena, link->diag, &link->script,
                          link->options.section_ordering_file);
  append_late_statements(loader);
  require_script_roots(link);
}

void start_scripts(Loader *loader) {
  complete_main_script(loader);
  if (!loader->has_main_script) require_script_roots(loader->link);
}

static bool has_output_sections(const StatementList *statements) {
  FOR_EACH (const Statement *statement, *statements)
    if (statement->kind == STATEMENT_OUTPUT) return true;
  return false;
}

static StatementList parse_apart(Loader *loader, const char *path, Bytes text) {
  Link *link = loader->link;
  Script *script = &link->script;
  const char *entry = script->entry;
  size_t old_count = script->statements.count;
  script_parse_input(link->arena, link->diag, script, path, text);
  if (script->entry != entry) loader->entry_of_inputs = script->entry;
  StatementList own = {0};
  for (size_t i = old_count; i < script->statements.count; i++)
    VEC_PUSH(link->arena, own, script->statements.items[i]);
  script->statements.count = old_count;
  return own;
}

void load_script(Loader *loader, const char *path, Bytes text, size_t at) {
  Link *link = loader->link;
  if (text.size && memchr(text.data, 0, text.size))
    diag_fatal(link->diag, "%s: the file is not an ELF object, an archive or a script", path);
  if (link->script.files_read.count > MAX_SCRIPT_INPUTS)
    diag_fatal(link->diag, "%s: more than %d scripts were read; does one name itself?", path,
               MAX_SCRIPT_INPUTS);
  StatementList own = parse_apart(loader, path, text);
  if (has_output_sections(&own)) {
    diag_warning(link->diag, "%s contains output sections; did you forget -T?", path);
    FOR_EACH (Statement *statement, own) VEC_PUSH(link->arena, loader->late_statements, statement);
    if (loader->has_main_script) append_late_statements(loader);
  } else {
    FOR_EACH (Statement *statement, own) {
      at++;
      VEC_INSERT(link->arena, link->script.statements, at, statement);
    }
  }
  require_script_roots(link);
}

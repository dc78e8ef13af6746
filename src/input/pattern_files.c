// `start.o(.text)`, without a wildcard, names one file, which is loaded there unless it has been.
#include "base/file.h"
#include "base/text.h"
#include "input/loader.h"

static void note_input(Loader *loader, Map *map, const char *name, Statement *statement) {
  void **slot = map_slot(loader->link->arena, map, text_key(name));
  if (!*slot) *slot = statement;
}

static void note_inputs(Loader *loader) {
  const StatementList *all = &loader->link->script.statements;
  if (loader->named_statements == all->count) return;
  loader->named_statements = all->count;
  FOR_EACH (Statement *statement, *all) {
    if (statement->kind != STATEMENT_INPUT || statement->input.is_library) continue;
    note_input(loader, &loader->inputs_by_name, statement->input.name, statement);
    note_input(loader, &loader->inputs_by_base_name, path_base_name(statement->input.name),
               statement);
  }
}

// GNU ld would fail to find `build/start.o` by its base name, or else load it twice.
static bool has_namesake(Loader *loader, const Statement *input) {
  const char *name = input->input.name, *base_name = path_base_name(name);
  const Statement *namesake = map_get(&loader->inputs_by_base_name, text_key(base_name));
  if (!namesake) return false;
  const char *path = seek_file(loader, input), *other = seek_file(loader, namesake);
  return path ? other && files_are_same(path, other) : name == base_name;
}

Statement *input_of_pattern(Loader *loader, Statement *pattern) {
  const char *name = pattern->pattern.file;
  if (name[glob_literal_length(name)] || strchr(name, ':')) return NULL;
  note_inputs(loader);
  Statement *input = map_get(&loader->inputs_by_name, text_key(name));
  // An archive that is listed later is searched there, for what is wanted by then.
  if (input && ends_with(name, ".a")) return NULL;
  if (!input) {
    input = NEW(loader->link->arena, Statement);
    *input = (Statement){.kind = STATEMENT_INPUT, .place = pattern->place, .input.name = name};
    if (has_namesake(loader, input)) return NULL;
    note_input(loader, &loader->inputs_by_name, name, input);
  }
  pattern->pattern.path = find_input(loader, input);
  return input;
}

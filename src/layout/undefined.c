// Reports references that lead nowhere, with what their author probably meant.
#include "base/spelling.h"
#include "base/text.h"
#include "format/archive.h"
#include "layout/layout.h"

// Each hint looks at every name in the link and its archives.
enum { MAX_HINTS = 10 };

typedef struct Definition {
  const char *name, *readable, *file;
  bool is_loaded;
} Definition;

typedef struct Hints {
  Link *link;
  VEC(Definition) definitions;
  unsigned given;
} Hints;

static void add_definition(Hints *hints, const char *name, const char *file, bool is_loaded) {
  Arena *arena = hints->link->arena;
  VEC_PUSH(arena, hints->definitions, (Definition){name, demangle(arena, name), file, is_loaded});
}

static void list_definitions(Hints *hints) {
  FOR_EACH (const Symbol *symbol, hints->link->globals)
    if (symbol_is_defined(symbol))
      add_definition(hints, symbol->name, symbol->object_defined ? symbol->file->name : "a script",
                     true);
  FOR_EACH (SearchedArchive searched, hints->link->archives)
    FOR_EACH (ArchiveSymbol symbol, searched.archive->index)
      add_definition(hints, symbol.name, searched.path, false);
}

// Whether they are equal but for C++ parameter lists.
static bool same_function_name(const char *a, const char *b) {
  size_t length = strcspn(a, "(");
  return length && length == strcspn(b, "(") && !strncmp(a, b, length);
}

static const char *hint_from_same_name(Hints *hints, const Symbol *missing, const char *readable) {
  Arena *arena = hints->link->arena;
  FOR_EACH (Definition other, hints->definitions)
    if (!other.is_loaded && text_equal(other.name, missing->name))
      return arena_format(arena,
                          "%s defines it, but was searched before anything needed it; "
                          "name that library later, or use --start-group",
                          other.file);
  FOR_EACH (Definition other, hints->definitions) {
    if (!same_function_name(readable, other.readable)) continue;
    if (other.readable == other.name)
      return arena_format(arena, "%s defines `%s' with C linkage; declare it extern \"C\"",
                          other.file, other.name);
    if (readable == missing->name)
      return arena_format(arena, "%s defines `%s' with C++ linkage; define it extern \"C\"",
                          other.file, other.readable);
    if (!text_equal(readable, other.readable))
      return arena_format(arena, "did you mean `%s', which %s defines?", other.readable,
                          other.file);
  }
  return NULL;
}

static const char *hint_from_locals(Link *link, const Symbol *missing) {
  FOR_EACH (const InputFile *file, link->files)
    FOR_EACH_REF (const Symbol *local, file->named_locals)
      if (local->section && text_equal(local->name, missing->name))
        return arena_format(link->arena, "%s defines it, but as a local (static) symbol",
                            file->name);
  return NULL;
}

static const char *hint_from_spelling(Hints *hints, const char *readable) {
  NearMiss miss = {.typed = readable};
  const char *file = NULL;
  FOR_EACH (Definition other, hints->definitions)
    if (!text_equal(readable, other.readable) && near_miss_offer(&miss, other.readable))
      file = other.file;
  if (!file) return NULL;
  return arena_format(hints->link->arena, "did you mean `%s', which %s defines?", miss.best, file);
}

// A further line for the message, or nothing.
static const char *hint_for(Hints *hints, const Symbol *missing) {
  Link *link = hints->link;
  if (hints->given == MAX_HINTS) return "";
  if (!hints->given++) list_definitions(hints);
  const char *readable = demangle(link->arena, missing->name);
  const char *hint = hint_from_same_name(hints, missing, readable);
  if (!hint) hint = hint_from_locals(link, missing);
  if (!hint) hint = hint_from_spelling(hints, readable);
  return hint ? arena_format(link->arena, "\n  %s", hint) : "";
}

static void report_undefined(Hints *hints, const Section *section, const Reloc *reloc) {
  Link *link = hints->link;
  if (link->options.unresolved == UNRESOLVED_IGNORE) return;
  FOR_EACH (const char *name, link->options.may_be_undefined)
    if (text_equal(name, reloc->symbol->name)) return;
  const char *message = arena_format(link->arena, "undefined reference to `%s'\n  from %s%s",
                                     symbol_display_name(link, reloc->symbol),
                                     link_describe_place(link, section, reloc->offset),
                                     hint_for(hints, reloc->symbol));
  if (link->options.unresolved == UNRESOLVED_WARN) diag_warning(link->diag, "%s", message);
  else diag_error(link->diag, "%s", message);
}

static void report_discarded(Link *link, const Section *section, const Reloc *reloc) {
  const Section *gone = reloc->symbol->section;
  diag_error(link->diag,
             "`%s' is defined in discarded section `%s' of %s\n  but referenced from %s",
             symbol_display_name(link, reloc->symbol), gone->name, gone->file->name,
             link_describe_place(link, section, reloc->offset));
}

// An indirect function's symbol names a resolver, which a dynamic loader would call to find the
// function.
static void report_indirect(Link *link, const Section *section, const Reloc *reloc) {
  diag_error(link->diag,
             "`%s' is an indirect function (ifunc), which Whittle does not support\n  used at %s",
             symbol_display_name(link, reloc->symbol),
             link_describe_place(link, section, reloc->offset));
}

void check_undefined(Link *link) {
  Hints hints = {.link = link};
  FOR_EACH_REFERRER (Section *section, link->sections) {
    if (!section->live || section->passive) continue;
    // One exception table may serve a function whose COMDAT group was dropped.
    bool may_dangle =
        !section_is_allocated(section) || starts_with(section->name, ".gcc_except_table");
    FOR_EACH_RELOC (const Reloc *reloc, section) {
      Symbol *symbol = reloc->symbol;
      if (symbol->reported) continue;
      if (!symbol_is_defined(symbol) && !symbol_is_undefined_weak(symbol))
        report_undefined(&hints, section, reloc);
      else if (symbol_is_dead(symbol) && !may_dangle) report_discarded(link, section, reloc);
      else if (symbol->type == STT_GNU_IFUNC && !may_dangle) report_indirect(link, section, reloc);
      else continue;
      symbol->reported = true;
    }
  }
  FOR_EACH (const char *name, link->options.required)
    if (!symbol_is_defined(symbol_intern(link, name)))
      diag_error(link->diag, "required symbol `%s' not defined%s", name,
                 hint_for(&hints, symbol_intern(link, name)));
}

#include "base/text.h"
#include "layout/layout.h"

static void report_undefined(Link *link, const Section *section, const Reloc *reloc) {
  if (link->options.unresolved == UNRESOLVED_IGNORE) return;
  const char *message = arena_format(link->arena, "undefined reference to `%s'\n  from %s",
                                     symbol_display_name(link, reloc->symbol),
                                     link_describe_place(link, section, reloc->offset));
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

void check_undefined(Link *link) {
  FOR_EACH (Section *section, link->sections) {
    if (!section->live || section->passive) continue;
    // One exception table may serve a function whose COMDAT group was dropped.
    bool may_dangle =
        !section_is_allocated(section) || starts_with(section->name, ".gcc_except_table");
    FOR_EACH_REF (const Reloc *reloc, section->relocs) {
      Symbol *symbol = reloc->symbol;
      if (symbol->reported) continue;
      if (!symbol_is_defined(symbol) && !symbol_is_undefined_weak(symbol))
        report_undefined(link, section, reloc);
      else if (symbol_is_dead(symbol) && !may_dangle) report_discarded(link, section, reloc);
      else continue;
      symbol->reported = true;
    }
  }
  FOR_EACH (const char *name, link->options.required)
    if (!symbol_is_defined(symbol_intern(link, name)))
      diag_error(link->diag, "required symbol `%s' not defined", name);
}

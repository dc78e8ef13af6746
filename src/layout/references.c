#include "layout/references.h"

#include "base/text.h"

static const char warning_prefix[] = ".gnu.warning.";

bool section_is_warning(const Section *section) {
  return starts_with(section->name, warning_prefix) || text_equal(section->name, ".gnu.warning");
}

static char *warning_text(Link *link, const Section *section) {
  return arena_text(link->arena, section->data ? (const char *)section->data : "",
                    section_bytes(section).size);
}

// Gives the texts by symbol name.
static Map collect_warnings(Link *link) {
  Map warnings = {0};
  FOR_EACH_SECTION (const Section *section, link->sections) {
    if (!section->discarded || !section_is_warning(section)) continue;
    if (!starts_with(section->name, warning_prefix)) {
      diag_warning(link->diag, "%s: %s", section->file->name, warning_text(link, section));
      continue;
    }
    const Symbol *symbol = symbol_find(link, section->name + strlen(warning_prefix));
    // A program that brings its own definition is not the one that the library means.
    if (!symbol || (symbol->object_defined && symbol->file && symbol->file->id < section->file->id))
      continue;
    *map_slot(link->arena, &warnings, text_key(symbol->name)) = warning_text(link, section);
  }
  return warnings;
}

static void report_warnings(Link *link) {
  Map warnings = collect_warnings(link);
  if (!warnings.count) return;
  FOR_EACH_SECTION (const Section *section, link->sections) {
    if (!section->live || section->passive) continue;
    FOR_EACH_REF (const Reloc *reloc, section->relocs) {
      const Symbol *symbol = reloc->symbol;
      if (symbol->binding == STB_LOCAL || (symbol->file == section->file && symbol->object_defined))
        continue;
      const char *text = map_get(&warnings, text_key(symbol->name));
      if (!text) continue;
      diag_warning(link->diag, "%s\n  `%s' is used at %s", text, symbol_display_name(link, symbol),
                   link_describe_place(link, section, reloc->offset));
      *map_slot(link->arena, &warnings, text_key(symbol->name)) = NULL;
    }
  }
}

static bool ban_lists(const CrossReferenceBan *ban, const OutputSection *output) {
  FOR_EACH (const char *name, ban->sections)
    if (text_equal(name, output->name)) return true;
  return false;
}

static void check_ban(Link *link, const CrossReferenceBan *ban, const Section *section) {
  const Symbol *reported = NULL;
  FOR_EACH_REF (const Reloc *reloc, section->relocs) {
    const OutputSection *to = symbol_output(reloc->symbol);
    if (!to || to == section->output || reloc->symbol == reported) continue;
    if (ban->only_to_first ? !text_equal(to->name, ban->sections.items[0]) : !ban_lists(ban, to))
      continue;
    diag_error(link->diag, "prohibited cross reference from %s to `%s' in %s\n  at %s",
               section->output->name, symbol_display_name(link, reloc->symbol), to->name,
               link_describe_place(link, section, reloc->offset));
    reported = reloc->symbol;
  }
}

void check_references(Link *link) {
  report_warnings(link);
  FOR_EACH_REF (const CrossReferenceBan *ban, link->script.cross_reference_bans)
    FOR_EACH_SECTION (const Section *section, link->sections)
      if (section->live && section->output && ban_lists(ban, section->output))
        check_ban(link, ban, section);
}

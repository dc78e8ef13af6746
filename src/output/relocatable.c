// -r. The script and the usual layout passes join sections, and give them the addresses
// that the script says, or else 0. Symbols and relocations count from the start of their section.
// Nothing is relaxed, merged or relocated: bytes are copied, and relocations are passed on.
#include "output/relocatable.h"

#include "layout/items.h"
#include "output/object.h"

// Such lists depend on the numbering of symbols, and are only hints.
static void drop_symbol_lists(Link *link) {
  FOR_EACH_SECTION (Section *section, link->sections)
    if (section->type == SHT_LLVM_ADDRSIG || section->type == SHT_LLVM_CALL_GRAPH_PROFILE ||
        section->type == SHT_LLVM_CALL_GRAPH_PROFILE_V0)
      section->live = false;
}

// Only the final link knows where __start_NAME and __stop_NAME are.
static void leave_bounds_undefined(Link *link) {
  FOR_EACH (Symbol *symbol, link->globals) {
    if (!symbol->provided || symbol->script_defined) continue;
    symbol->state = SYMBOL_UNDEFINED;
    symbol->provided = false;
    symbol->other = STV_DEFAULT;
  }
}

// Whether the final link has to be able to take or leave this section, or to read it, by itself.
static bool stays_separate(const Link *link, const Section *section) {
  if (section->next_in_group && !link->script.force_group_allocation) return true;
  if (section->link_order) return section->type == SHT_PROGBITS;
  return !section_is_allocated(section) && !section_is_debug(section) && section->raw_relocs.size;
}

// A separate section comes after the joined ones, and no pattern sees it.
static void place_separately(Link *link, Section *section) {
  OutputSpec *spec = NEW(link->arena, OutputSpec);
  spec->name = section->name;
  spec->address = NEW(link->arena, Expr);
  Statement *pattern = NEW(link->arena, Statement);
  pattern->kind = STATEMENT_PATTERN;
  Item *top = new_output(link, spec);
  section->live = section->keep = true;
  section->output = top->output;
  section->item = add_item(link, top->output, pattern);
  VEC_PUSH(link->arena, section->item->sections, section);
  VEC_PUSH(link->arena, link->items, top);
  VEC_PUSH(link->arena, link->outputs, top->output);
}

static void join_sections(Link *link) {
  SectionList separate = {0};
  FOR_EACH_SECTION (Section *section, link->sections) {
    section->keep = true; // an empty section may have symbols
    if (!section->live || !stays_separate(link, section)) continue;
    section->live = false;
    VEC_PUSH(link->arena, separate, section);
  }
  place_sections(link);
  FOR_EACH (Section *section, separate) place_separately(link, section);
}

static bool can_shrink(const Link *link, const Section *section) {
  FOR_EACH (Reloc reloc, section->relocs)
    if (reloc.type == link->target->relax_reloc || reloc.type == link->target->align_reloc)
      return true;
  return false;
}

// Like an assembler, this leaves the most padding that could be needed, for the final link to trim.
static Section *new_padding(Link *link, const Section *aligned, uint32_t step) {
  Section *padding = link_add_section(link, aligned->name, aligned->type, aligned->flags, step);
  padding->size = (uint32_t)aligned->alignment - step;
  uint8_t *nops = arena_alloc(link->arena, padding->size);
  link->target->write_nops(nops, padding->size);
  padding->data = nops;
  padding->item = aligned->item;
  padding->output = aligned->output;
  Symbol *zero = NEW(link->arena, Symbol);
  *zero = (Symbol){.name = "", .state = SYMBOL_DEFINED};
  VEC_PUSH(link->arena, padding->relocs,
           (Reloc){0, link->target->align_reloc, zero, padding->size});
  return padding;
}

// When the final link shortens code, whatever was joined on after it must stay aligned.
static void protect_alignments(Link *link, OutputSection *output) {
  uint32_t step = link->target->shortest_instruction(link);
  Section *first = NULL;
  bool after_shrinking = false;
  FOR_EACH (Item *item, output->items)
    for (size_t i = 0; i < item->sections.count; i++) {
      Section *section = item->sections.items[i];
      if (!first) first = section;
      if (after_shrinking && section->alignment > step) {
        Section *padding = new_padding(link, section, step);
        VEC_INSERT(link->arena, item->sections, i, padding);
        i++;
        first->alignment = MAX(first->alignment, section->alignment);
        section->alignment = step;
      }
      after_shrinking |= can_shrink(link, section);
    }
}

Bytes link_relocatable(Link *link) {
  if (link->options.gc_sections && !link->options.entry && !link->options.undefined.count &&
      !link->options.required.count && !link->options.gc_keep_exported && !link->script.entry &&
      !link->script.externs.count)
    diag_fatal(link->diag, "--gc-sections with -r needs a root: give -e, -u or --gc-keep-exported");
  drop_symbol_lists(link);
  build_items(link);
  match_sections(link);
  bind_script_symbols(link);
  collect_garbage(link);
  leave_bounds_undefined(link);
  join_sections(link);
  Expr *zero = NEW(link->arena, Expr);
  FOR_EACH (OutputSection *output, link->outputs) {
    if (output->is_orphan && !output->spec->address) output->spec->address = zero;
    if (link->target->align_reloc) protect_alignments(link, output);
  }
  assign_addresses(link);
  walk_script(link, true);
  find_entry(link);
  link->tls_address = 0;
  diag_stop_on_errors(link->diag);
  return build_object(link);
}

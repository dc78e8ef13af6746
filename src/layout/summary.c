// Works out an output section's type, flags and alignment from its contents.
#include "layout/items.h"
#include "layout/known_sections.h"

void absorb_section(OutputSection *output, const Section *section) {
  // These flags hold for the whole only if they hold for every part.
  const uint64_t common = SHF_MERGE | SHF_STRINGS | (SHF_MASKPROC & ~SHF_EXCLUDE);
  uint64_t flags = section->flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS | common);
  if (output->type == SHT_NULL) {
    output->type = section->type;
    output->flags = flags;
    output->entry_size = section->entry_size;
  }
  bool is_special =
      output->type == SHT_NOBITS || output->type == SHT_NOTE || output->type >= SHT_LOPROC;
  if (is_special && output->type != section->type && section->type != SHT_NOBITS)
    output->type = SHT_PROGBITS;
  if (output->entry_size != section->entry_size ||
      (output->flags ^ flags) & (SHF_MERGE | SHF_STRINGS)) {
    output->entry_size = 0;
    flags &= ~(uint64_t)(SHF_MERGE | SHF_STRINGS);
  }
  output->flags = ((output->flags | flags) & ~common) | (output->flags & flags & common);
  output->alignment = MAX(output->alignment, section->alignment);
}

// GNU ld takes a section without inputs for writable unless a data command is what creates it.
static bool starts_with_data(const OutputSection *output) {
  FOR_EACH (const Item *item, output->items)
    if (item->statement->kind != STATEMENT_PATTERN) return item->statement->kind == STATEMENT_DATA;
  return false;
}

// The arrays of functions have their own type even if .ctors or plain data comes first.
static uint32_t type_by_name(const char *name) {
  const KnownSection *known = known_section(name);
  return known && known->type != SHT_NOBITS ? known->type : SHT_PROGBITS;
}

bool summarize_output(Link *link, OutputSection *output) {
  output->type = SHT_NULL;
  output->flags = output->entry_size = 0;
  output->alignment = MAX(output->least_alignment, 1);
  bool has_data = false, needed = false;
  FOR_EACH (const Item *item, output->items) {
    has_data |= item->statement->kind == STATEMENT_DATA;
    FOR_EACH_SECTION (const Section *section, item->sections) {
      if (is_unused_stub(link, section)) continue;
      absorb_section(output, section);
      needed |= section->keep;
    }
  }
  if (has_data) {
    bool writable = output->type == SHT_NULL && !starts_with_data(output);
    absorb_section(output, &(Section){.type = SHT_PROGBITS,
                                      .flags = SHF_ALLOC | (writable ? SHF_WRITE : 0),
                                      .alignment = 1});
  }
  if (output->type == SHT_NULL) return false;
  if (output->type == SHT_PROGBITS) output->type = type_by_name(output->name);
  if (output->spec->kind == OUTPUT_NOLOAD) output->type = SHT_NOBITS;
  if (output->spec->kind == OUTPUT_NOT_ALLOCATED) output->flags &= ~(uint64_t)SHF_ALLOC;
  if (output->spec->read_only) output->flags &= ~(uint64_t)SHF_WRITE;
  return needed;
}

#include <inttypes.h>

#include "model/link.h"

size_t section_raw_reloc_count(const Link *link, const Section *section) {
  return section->raw_relocs.size /
         elf_reloc_size(link->target->is_64bit, section->raw_relocs_have_addends);
}

static Symbol *needed_symbol(Link *link, const InputFile *file, uint32_t index) {
  Symbol *symbol = file_symbol(file, index);
  if (symbol) return symbol;
  symbol = file->local_symbols[index] = NEW(link->arena, Symbol);
  file_read_label(file, index, symbol);
  return symbol;
}

static inline ElfReloc raw_entry(const Target *target, const Section *section, size_t index) {
  bool has_addend = section->raw_relocs_have_addends;
  return elf_reloc(section->raw_relocs.data + index * elf_reloc_size(target->is_64bit, has_addend),
                   target->is_64bit, has_addend);
}

void section_adopt_relocs(Link *link, Section *section, bool is_compact) {
  const Target *target = link->target;
  Buffer entries = {.arena = link->arena};
  for (size_t i = 0, count = section_raw_reloc_count(link, section); i < count; i++) {
    ElfReloc raw = raw_entry(target, section, i);
    const char *type = target_reloc_name(target, raw.type);
    size_t size = type ? target->reloc_types[raw.type].size : 0;
    // A bad entry is reported when it is used.
    if (size && section->live && range_fits(raw.offset, size, section_bytes(section).size) &&
        !(target->adopt_addend &&
          target->adopt_addend(&raw, section->data + raw.offset, is_compact)))
      diag_fatal(link->diag, "%s:(%s+0x%" PRIx64 "): %s is not supported %s an explicit addend",
                 section->file->name, section->name, raw.offset, type,
                 section->raw_relocs_have_addends ? "with" : "without");
    elf_put_reloc(&entries, target->is_64bit, true, &raw);
  }
  section->raw_relocs = buffer_bytes(&entries);
  section->raw_relocs_have_addends = true;
}

static _Noreturn void refuse_type(Link *link, const Section *section, const ElfReloc *raw) {
  const Target *target = link->target;
  const InputFile *file = section->file;
  const char *symbol =
      raw->symbol < file->symbol_count ? needed_symbol(link, file, raw->symbol)->name : "";
  const char *what = target->describe_refused_reloc
                         ? target->describe_refused_reloc(link->arena, raw->type, symbol)
                         : NULL;
  diag_fatal(link->diag, "%s:(%s+0x%" PRIx64 "): relocation type %u is not supported for %s%s%s",
             file->name, section->name, raw->offset, raw->type, target->name,
             what ? "\n  it is " : "", what ? what : "");
}

Reloc section_raw_reloc(Link *link, const Section *section, size_t index) {
  const Target *target = link->target;
  const InputFile *file = section->file;
  ElfReloc raw = raw_entry(target, section, index);
  if (!target_reloc_name(target, raw.type)) refuse_type(link, section, &raw);
  if (raw.symbol >= file->symbol_count || !section->data ||
      !range_fits(raw.offset, target->reloc_types[raw.type].size, section->size))
    diag_fatal(link->diag,
               "%s: the file is corrupt: relocation %zu of %s has a bad symbol or offset",
               file->name, index, section->name);
  if (!section->raw_relocs_have_addends)
    raw.addend = target->read_addend(raw.type, section->data + raw.offset);
  return (Reloc){(uint32_t)raw.offset, raw.type, needed_symbol(link, file, raw.symbol), raw.addend};
}

static int compare_relocs(const void *a, const void *b) {
  return COMPARE(((const Reloc *)a)->offset, ((const Reloc *)b)->offset);
}

void section_load_relocs(Link *link, Section *section) {
  if (section->relocs_loaded) return;
  section->relocs_loaded = true;
  size_t count = section_raw_reloc_count(link, section);
  VEC_RESERVE(link->arena, section->relocs, count);
  Reloc *relocs = section->relocs.items;
  bool is_sorted = true;
  for (size_t i = 0; i < count; i++) {
    relocs[i] = section_raw_reloc(link, section, i);
    is_sorted &= !i || relocs[i - 1].offset <= relocs[i].offset;
  }
  section->relocs.count = count;
  if (!is_sorted) VEC_SORT(section->relocs, compare_relocs);
}

size_t section_first_reloc(const Section *section, uint64_t offset) {
  size_t at = 0;
  SKIP_WHILE(at, section->relocs.count, section->relocs.items[at].offset < offset);
  return at;
}

const Reloc *section_reloc_at(const Section *section, uint64_t offset) {
  size_t at = section_first_reloc(section, offset);
  const Reloc *reloc = at < section->relocs.count ? &section->relocs.items[at] : NULL;
  return reloc && reloc->offset == offset ? reloc : NULL;
}

bool section_has_relocs_in(const Section *section, uint64_t start, uint64_t end) {
  size_t at = section_first_reloc(section, start);
  return at < section->relocs.count && section->relocs.items[at].offset < end;
}

// A label names one merged piece, whatever is added to it. A section symbol names none.
inline bool addend_is_an_offset(const Link *link, const Symbol *symbol) {
  return symbol->type == STT_SECTION ||
         (link->target->addends_follow_edits && !symbol->section->pieces.count);
}

static bool adds_to_offset(const Link *link, const Reloc *reloc) {
  return addend_is_an_offset(link, reloc->symbol) &&
         (int64_t)(reloc->symbol->value + (uint64_t)reloc->addend) >= 0;
}

Bearing reloc_bearing(const Link *link, const Reloc *reloc) {
  const Symbol *symbol = reloc->symbol;
  if (!symbol->section || (reloc->addend && !adds_to_offset(link, reloc))) return (Bearing){0};
  return section_bearing(symbol->section, symbol->value + (uint64_t)reloc->addend);
}

OutputPlace reloc_locate(const Link *link, const Reloc *reloc) {
  const Symbol *symbol = reloc->symbol;
  const Section *section = symbol->section;
  uint64_t addend = (uint64_t)reloc->addend;
  if (!section) return (OutputPlace){symbol_address(symbol) + addend, true};
  if (adds_to_offset(link, reloc)) return section_locate(section, symbol->value + addend);
  OutputPlace location = section_locate(section, symbol->value);
  location.address += addend;
  return location;
}

Referent reloc_referent(const Reloc *reloc) {
  const Symbol *symbol = reloc->symbol;
  const Section *section = symbol->section;
  if (!section) return (Referent){symbol, 0, reloc->addend};
  while (section->replacement) section = section->replacement;
  if (!section->pieces.count) return (Referent){section, symbol->value, reloc->addend};
  int64_t inside = symbol->type == STT_SECTION && reloc->addend > 0 ? reloc->addend : 0;
  uint64_t offset = symbol->value + (uint64_t)inside;
  const Section *home = section_home_of(section, offset);
  return (Referent){home, section_address_of(section, offset) - home->address,
                    reloc->addend - inside};
}

void fixup_error(const Fixup *fixup, const char *format, ...) {
  Link *link = fixup->link;
  va_list arguments;
  va_start(arguments, format);
  const char *problem = arena_vformat(link->arena, format, arguments);
  va_end(arguments);
  const Reloc *reloc = fixup->reloc;
  const char *type = target_reloc_name(link->target, reloc->type);
  diag_error(
      link->diag,
      "%s against `%s' %s\n  at %s\n  the place is at 0x%" PRIx64 " and the target at 0x%" PRIx64,
      type ? type : "a reference", symbol_display_name(link, reloc->symbol), problem,
      link_describe_place(link, fixup->section, reloc->offset), fixup->address, fixup->target);
}

bool fixup_check_range(const Fixup *fixup, int64_t value, int64_t min, int64_t max) {
  if (fixup->dead || (value >= min && value <= max)) return true;
  fixup_error(fixup, "is out of range: %" PRId64 " is not in [%" PRId64 ", %" PRId64 "]", value,
              min, max);
  return false;
}

bool fixup_check_signed(const Fixup *fixup, int64_t value, unsigned width) {
  int64_t limit = (int64_t)1 << (width - 1);
  return fixup_check_range(fixup, value, -limit, limit - 1);
}

bool fixup_check_multiple(const Fixup *fixup, int64_t value, unsigned multiple) {
  if (fixup->dead || value % multiple == 0) return true;
  fixup_error(fixup, "is misaligned: %" PRId64 " is not a multiple of %u", value, multiple);
  return false;
}

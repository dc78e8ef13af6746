// Extracts archive members in GNU ld's order: sweep the index from its start, take each member
// that defines a symbol still wanted, and repeat until a sweep takes nothing.
#include "base/file.h"
#include "base/text.h"
#include "input/loader.h"

typedef struct Candidate {
  Key name;
  const uint64_t *member;
} Candidate;

static void check(Link *link, const char *path, const char *problem) {
  if (problem) diag_fatal(link->diag, "%s: cannot read the archive: %s", path, problem);
}

void list_candidates(Link *link, OpenArchive *open) {
  open->candidates.count = 0;
  VEC_RESERVE(link->arena, open->candidates, open->archive.index.count);
  FOR_EACH_REF (const ArchiveSymbol *symbol, open->archive.index)
    VEC_PUSH(link->arena, open->candidates, (Candidate){text_key(symbol->name), &symbol->member});
}

OpenArchive *open_archive(Loader *loader, const char *path, Bytes bytes) {
  Link *link = loader->link;
  void **slot = map_slot(link->arena, &loader->archives, text_key(path));
  if (*slot) return *slot;
  OpenArchive *open = *slot = NEW(link->arena, OpenArchive);
  open->path = path;
  check(link, path, archive_open(link->arena, bytes, &open->archive));
  VEC_PUSH(link->arena, link->archives, (SearchedArchive){path, &open->archive});
  list_candidates(link, open);
  return open;
}

static ArchiveMember read_member(Link *link, const OpenArchive *open, uint64_t offset) {
  ArchiveMember member;
  check(link, open->path, archive_member(link->arena, &open->archive, offset, &member));
  if (open->archive.is_thin) {
    member.name = path_beside(link->arena, open->path, member.name);
    member.bytes = read_input(link, member.name);
  }
  return member;
}

bool archive_suits_target(Loader *loader, OpenArchive *open) {
  const Archive *archive = &open->archive;
  if (!loader->link->target || archive->is_thin || archive->first_member >= archive->bytes.size)
    return true;
  ElfFile first;
  if (elf_open(read_member(loader->link, open, archive->first_member).bytes, &first)) return true;
  return loader->choose_target(&first.header) == loader->link->target;
}

static void extract(Loader *loader, OpenArchive *open, const uint64_t *offset, Symbol *wanted_for) {
  Link *link = loader->link;
  Key key = key_of(offset, sizeof *offset);
  if (map_get(&open->extracted, key)) return;
  *map_slot(link->arena, &open->extracted, key) = open;
  ArchiveMember member = read_member(link, open, *offset);
  load_object(loader, &(ObjectSource){.bytes = member.bytes,
                                      .path = member.name,
                                      .archive = open->path,
                                      .wanted_for = wanted_for});
}

void extract_all(Loader *loader, OpenArchive *open) {
  Link *link = loader->link;
  for (uint64_t offset = open->archive.first_member; offset < open->archive.bytes.size;) {
    ArchiveMember member;
    check(link, open->path, archive_member(link->arena, &open->archive, offset, &member));
    extract(loader, open, arena_copy(link->arena, &offset, sizeof offset), NULL);
    offset = member.next;
  }
  open->candidates.count = 0;
}

// Only initialised data replaces a common symbol; another common or a function is no reason.
static bool defines_data(Link *link, const OpenArchive *open, uint64_t offset, const char *name) {
  ElfFile file;
  ElfSymbolTable table;
  if (elf_open(read_member(link, open, offset).bytes, &file) || elf_open_symbols(&file, &table))
    return false;
  for (uint32_t i = table.first_global; i < table.count; i++) {
    ElfSymbol symbol = elf_symbol(&table, i);
    const char *own_name = elf_string(table.names, symbol.name);
    if (own_name && text_equal(own_name, name))
      return symbol.binding == STB_GLOBAL && symbol.type != STT_FUNC &&
             symbol.section != SHN_UNDEF && symbol.section != ELF_INDEX_COMMON;
  }
  return false;
}

// Returns whether the entry is settled for good.
static bool consider(Loader *loader, OpenArchive *open, const Candidate *candidate) {
  Symbol *symbol = map_get(&loader->link->symbols_by_name, candidate->name);
  if (!symbol) return false;
  if (symbol->state == SYMBOL_DEFINED || symbol->script_defined) return true;
  if (symbol->state == SYMBOL_UNDEFINED && !symbol->strongly_referenced) return false;
  if (symbol->state == SYMBOL_UNDEFINED ||
      defines_data(loader->link, open, *candidate->member, symbol->name))
    extract(loader, open, candidate->member, symbol);
  return true;
}

void extract_needed(Loader *loader, OpenArchive *open) {
  Link *link = loader->link;
  if (!open->archive.has_index && open->archive.first_member < open->archive.bytes.size &&
      !open->extracted.count)
    diag_fatal(link->diag, "%s: the archive has no index; run ranlib to add one", open->path);
  for (size_t loaded = SIZE_MAX; loaded != link->files.count;) {
    loaded = link->files.count;
    size_t left = 0;
    FOR_EACH (Candidate candidate, open->candidates)
      if (!consider(loader, open, &candidate)) open->candidates.items[left++] = candidate;
    open->candidates.count = left;
  }
}

void rescan_group(Loader *loader, ArchiveRange group) {
  for (size_t loaded = 0; loaded != loader->link->files.count;) {
    loaded = loader->link->files.count;
    for (size_t i = group.first; i < group.end; i++)
      extract_needed(loader, loader->searched.items[i]);
  }
}

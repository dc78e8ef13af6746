// Opens archives, lists the symbols that they offer, and reads their members.
#include "base/file.h"
#include "input/lto.h"

static void check(Link *link, const char *path, const char *problem) {
  if (problem) diag_fatal(link->diag, "%s: cannot read the archive: %s", path, problem);
}

void list_candidates(Link *link, OpenArchive *open) {
  open->candidates.count = 0;
  VEC_RESERVE(link->arena, open->candidates, open->archive.index.count);
  FOR_EACH_REF (const ArchiveSymbol *symbol, open->archive.index)
    VEC_PUSH(link->arena, open->candidates, (Candidate){text_key(symbol->name), &symbol->member});
}

static void list_offers(Loader *loader, OpenArchive *open) {
  Link *link = loader->link;
  list_candidates(link, open);
  if (!link->options.lld_flavor) return;
  FOR_EACH (Candidate candidate, open->candidates) {
    void **first = map_slot(link->arena, &loader->first_offers, candidate.name);
    if (!*first) *first = open;
  }
}

OpenArchive *open_archive(Loader *loader, const char *path, Bytes bytes) {
  Link *link = loader->link;
  void **slot = map_slot(link->arena, &loader->archives, text_key(path));
  if (*slot) return *slot;
  OpenArchive *open = *slot = NEW(link->arena, OpenArchive);
  open->path = path;
  check(link, path, archive_open(link->arena, bytes, &open->archive));
  VEC_PUSH(link->arena, link->archives, (SearchedArchive){path, &open->archive});
  list_offers(loader, open);
  return open;
}

OpenArchive *open_lazy_object(Loader *loader, const char *path, Bytes bytes) {
  Link *link = loader->link;
  ElfFile file;
  ElfSymbolTable table;
  if (holds_only_ir(bytes))
    diag_fatal(link->diag,
               "%s: after --start-lib a file needs machine code, and this has only IR for "
               "link-time optimization; put it in an archive",
               path);
  const char *problem = elf_open(bytes, &file);
  if (!problem) problem = elf_open_symbols(&file, &table);
  if (problem) diag_fatal(link->diag, "%s: cannot read the object: %s", path, problem);
  OpenArchive *open = NEW(link->arena, OpenArchive);
  *open = (OpenArchive){path, {bytes, .has_index = true}, .is_lone_object = true};
  for (uint32_t i = table.first_global; i < table.count; i++) {
    ElfSymbol symbol = elf_symbol(&table, i);
    const char *name = elf_string(table.names, symbol.name);
    if (name && symbol.section != SHN_UNDEF)
      VEC_PUSH(link->arena, open->archive.index, (ArchiveSymbol){name, 0});
  }
  list_offers(loader, open);
  return open;
}

ArchiveMember find_member(Link *link, const OpenArchive *open, uint64_t offset) {
  ArchiveMember member;
  check(link, open->path, archive_member(link->arena, &open->archive, offset, &member));
  return member;
}

ArchiveMember read_member(Link *link, const OpenArchive *open, uint64_t offset) {
  if (open->is_lone_object) return (ArchiveMember){.name = open->path, open->archive.bytes};
  ArchiveMember member = find_member(link, open, offset);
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

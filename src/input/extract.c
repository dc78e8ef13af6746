// Extracts archive members in GNU ld's order: sweep the index from its start, take each member
// that defines a symbol still wanted, and repeat until a sweep takes nothing. After the first
// sweep, only the entries that a new member has asked for are looked at again.
//
// lld's rule is another: the first archive that lists a symbol supplies it, whenever it comes to be
// wanted. Under -flavor gnu all archives are therefore searched again after each input.
#include "base/text.h"
#include "input/loader.h"

static void extract(Loader *loader, OpenArchive *open, const uint64_t *offset, Symbol *wanted_for) {
  Link *link = loader->link;
  Key key = key_of(offset, sizeof *offset);
  if (map_get(&open->extracted, key)) return;
  *map_slot(link->arena, &open->extracted, key) = open;
  ArchiveMember member = read_member(link, open, *offset);
  load_object(loader, &(ObjectSource){.bytes = member.bytes,
                                      .path = member.name,
                                      .archive = open->is_lone_object ? NULL : open->path,
                                      .wanted_for = wanted_for});
}

void extract_all(Loader *loader, OpenArchive *open) {
  Link *link = loader->link;
  for (uint64_t offset = open->archive.first_member; offset < open->archive.bytes.size;) {
    uint64_t next = find_member(link, open, offset).next;
    extract(loader, open, arena_copy(link->arena, &offset, sizeof offset), NULL);
    offset = next;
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

static bool is_wanted(const Symbol *symbol) {
  return symbol->state == SYMBOL_COMMON ||
         (symbol->state == SYMBOL_UNDEFINED && symbol->strongly_referenced);
}

static void consider(Loader *loader, OpenArchive *open, Candidate *candidate) {
  const uint64_t *member = candidate->member;
  Symbol *symbol = member ? map_get(&loader->link->symbols_by_name, candidate->name) : NULL;
  if (!symbol || symbol->script_defined || !is_wanted(symbol)) return;
  candidate->member = NULL;
  if (loader->link->options.lld_flavor && map_get(&loader->first_offers, candidate->name) != open)
    return;
  if (symbol->state == SYMBOL_UNDEFINED || defines_data(loader->link, open, *member, symbol->name))
    extract(loader, open, member, symbol);
}

// The entries of some archives, numbered through from 1.
typedef struct ArchiveSearch {
  Loader *loader;
  size_t count;
  uint64_t *due;          // a bit for each entry that is to be considered
  uint32_t *heads, *next; // chains of entries by the hash of their names
  size_t seen_files;
  bool had_main_script;
} ArchiveSearch;

enum { BITS = 64 };

static void make_all_due(const ArchiveSearch *search) {
  memset(search->due, 0xff, (search->count / BITS + 1) * sizeof *search->due);
}

static uint32_t *chain_of(const ArchiveSearch *search, Key name) {
  return &search->heads[(uint64_t)name.hash * search->count >> 32];
}

static ArchiveSearch start_search(Loader *loader, Arena *arena, OpenArchive *const *archives,
                                  size_t count) {
  ArchiveSearch search = {loader, 1, .seen_files = loader->link->files.count,
                          .had_main_script = loader->has_main_script};
  for (size_t i = 0; i < count; i++) search.count += archives[i]->candidates.count;
  search.due = NEW_UNSET(arena, uint64_t, search.count / BITS + 1);
  search.heads = NEW_ARRAY(arena, uint32_t, search.count);
  search.next = NEW_UNSET(arena, uint32_t, search.count);
  make_all_due(&search);
  uint32_t entry = 1;
  for (size_t i = 0; i < count; i++)
    FOR_EACH_REF (const Candidate *candidate, archives[i]->candidates) {
      search.next[entry] = *chain_of(&search, candidate->name);
      *chain_of(&search, candidate->name) = entry++;
    }
  return search;
}

static void make_due(const ArchiveSearch *search, const Symbol *symbol) {
  for (uint32_t entry = *chain_of(search, text_key(symbol->name)); entry;
       entry = search->next[entry])
    search->due[entry / BITS] |= 1ULL << entry % BITS;
}

// A member can make only its own symbols wanted. The first object may also bring a default script.
static void follow_new_files(ArchiveSearch *search) {
  const Loader *loader = search->loader;
  while (search->seen_files < loader->link->files.count) {
    const InputFile *file = loader->link->files.items[search->seen_files++];
    for (uint32_t i = file->first_global; i < file->symbol_count; i++)
      if (is_wanted(file_symbol(file, i))) make_due(search, file_symbol(file, i));
  }
  if (search->had_main_script != loader->has_main_script) make_all_due(search);
  search->had_main_script = loader->has_main_script;
}

// The first from this one on, or if there is none a number that is not below `end`.
static size_t next_due(const ArchiveSearch *search, size_t entry, size_t end) {
  for (; entry < end; entry = align_up(entry + 1, BITS)) {
    uint64_t later = search->due[entry / BITS] >> entry % BITS;
    if (later) return entry + (size_t)__builtin_ctzll(later);
  }
  return end;
}

static void sweep(ArchiveSearch *search, OpenArchive *open, size_t first) {
  size_t end = first + open->candidates.count;
  for (size_t entry = first; (entry = next_due(search, entry, end)) < end; entry++) {
    search->due[entry / BITS] &= ~(1ULL << entry % BITS);
    consider(search->loader, open, &open->candidates.items[entry - first]);
    follow_new_files(search);
  }
}

static void check_index(Link *link, const OpenArchive *open) {
  if (!open->archive.has_index && open->archive.first_member < open->archive.bytes.size &&
      !open->extracted.count)
    diag_fatal(link->diag, "%s: the archive has no index; run ranlib to add one", open->path);
}

static void search_archives(Loader *loader, OpenArchive *const *archives, size_t count) {
  for (size_t i = 0; i < count; i++) check_index(loader->link, archives[i]);
  Arena scratch = {0};
  ArchiveSearch search = start_search(loader, &scratch, archives, count);
  while (next_due(&search, 1, search.count) < search.count)
    for (size_t i = 0, first = 1, end; i < count; i++, first = end) {
      end = first + archives[i]->candidates.count;
      while (next_due(&search, first, end) < end) sweep(&search, archives[i], first);
    }
  arena_release(&scratch);
}

void extract_needed(Loader *loader, OpenArchive *open) { search_archives(loader, &open, 1); }

void rescan_group(Loader *loader, ArchiveRange group) {
  if (group.first < group.end)
    search_archives(loader, loader->searched.items + group.first, group.end - group.first);
}

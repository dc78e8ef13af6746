// The exception index, .ARM.exidx.
//
// The unwinder searches a table of (address, how to unwind) pairs, each of which holds up to the
// next. Joining the inputs' tables is not enough: code without an entry would inherit its
// neighbour's, and most entries repeat the one before. So the table is rebuilt in each round from
// the code as it then lies. One input section carries the result and the others become empty.
//
// Unwindable code is closed by a "cannot unwind" entry at its own end, not at the start of whatever
// follows, because that may be too far from the table for the 31-bit address field.
#include <inttypes.h>

#include "arch/arm/arm.h"

enum { ENTRY_SIZE = 8, CANNOT_UNWIND = 1, ROUNDS_THAT_MAY_SHRINK = 4 };

typedef struct Table Table;

typedef struct Entry {
  Section *code;
  uint32_t offset;
  uint32_t how;       // CANNOT_UNWIND or inline instructions, unless there is...
  const Reloc *extab; // ...a pointer into .ARM.extab
  Table *table;
} Entry;

typedef struct Row {
  uint64_t address;
  const Entry *entry; // NULL for a "cannot unwind" that the linker adds
} Row;

// A script may ask for several tables, by sending index sections to different output sections.
struct Table {
  Section *carrier;
  VEC(Row) rows;
  uint64_t described_end; // where the code of the last row ends
};

typedef struct UnwindIndex {
  VEC(Entry) entries;    // by section, then by offset
  uint32_t *first_entry; // by section id, plus one
  size_t section_count;
  VEC(Table *) tables;
  SectionList code; // by address
  unsigned rounds;
} UnwindIndex;

static bool is_placed(const Section *section) {
  return section->live && section->output && !section->replacement;
}

static void read_entries(Link *link, UnwindIndex *index, Section *section, Table *table) {
  section_load_relocs(link, section);
  const Reloc *reloc = section->relocs.items, *end = reloc + section->relocs.count;
  for (uint32_t at = 0; at < section->size; at += ENTRY_SIZE) {
    const Reloc *words[2] = {NULL, NULL};
    for (; reloc != end && reloc->offset < at + ENTRY_SIZE; reloc++)
      if (reloc->type == R_ARM_PREL31 && reloc->offset % 4 == 0)
        words[(reloc->offset - at) / 4] = reloc;
    if (!words[0] || section->size - at < ENTRY_SIZE)
      diag_fatal(link->diag, "%s: the file is corrupt: the entry at %s+0x%x names no function",
                 section->file->name, section->name, at);
    const Symbol *function = words[0]->symbol;
    Entry entry = {.code = function->section,
                   .offset = (uint32_t)(function->value + words[0]->addend) & ~1U,
                   .how = load32(section->data + at + 4),
                   .extab = words[1],
                   .table = table};
    if (entry.code && entry.code->file == section->file && entry.offset < entry.code->size)
      VEC_PUSH(link->arena, index->entries, entry);
  }
}

static int compare_entries(const void *left, const void *right) {
  const Entry *a = left, *b = right;
  return a->code != b->code ? COMPARE(a->code->id, b->code->id) : COMPARE(a->offset, b->offset);
}

static void write_table(Link *link, Section *carrier, uint8_t *contents);

// Sections that the script does not mention join the first table.
static Table *table_for(Link *link, UnwindIndex *index, Section *section) {
  FOR_EACH (Table *table, index->tables)
    if (table->carrier->output == section->output || section->output->is_orphan) return table;
  Table *table = NEW(link->arena, Table);
  table->carrier = section;
  section->finish = write_table;
  VEC_PUSH(link->arena, index->tables, table);
  return table;
}

void arm_collect_index(Link *link) {
  UnwindIndex *index = NEW(link->arena, UnwindIndex);
  for (int orphans = 0; orphans < 2; orphans++)
    FOR_EACH (Section *section, link->sections) {
      if (section->type != SHT_ARM_EXIDX || !is_placed(section) || !section->size ||
          section->output->is_orphan != orphans)
        continue;
      read_entries(link, index, section, table_for(link, index, section));
      section_delete(link, section, 0, section->size);
    }
  if (!index->tables.count) return;
  VEC_SORT(index->entries, compare_entries);
  index->section_count = link->sections.count;
  index->first_entry = NEW_ARRAY(link->arena, uint32_t, index->section_count);
  for (size_t i = index->entries.count; i--;)
    index->first_entry[index->entries.items[i].code->id] = (uint32_t)i + 1;
  // Code that the linker makes is never on the call stack, so it need not interrupt a run.
  FOR_EACH (Section *section, link->sections)
    if (is_placed(section) && (index->first_entry[section->id] ||
                               (section_is_code(section) && section->file != link->internal)))
      VEC_PUSH(link->arena, index->code, section);
  arm_state(link)->index = index;
}

static bool cannot_unwind(const Entry *entry) {
  return !entry || (!entry->extab && entry->how == CANNOT_UNWIND);
}

// What lies in .ARM.extab can count from the function's start, so such entries never merge.
static bool mean_the_same(const Entry *a, const Entry *b) {
  if (cannot_unwind(a) || cannot_unwind(b)) return cannot_unwind(a) && cannot_unwind(b);
  return !a->extab && !b->extab && a->how == b->how;
}

static void close_run(Link *link, Table *table) {
  if (table->rows.count && !cannot_unwind(VEC_LAST(table->rows).entry))
    VEC_PUSH(link->arena, table->rows, (Row){.address = table->described_end});
}

static void add_row(Link *link, Table *table, const Entry *entry, uint64_t start, uint64_t end) {
  uint64_t place = table->carrier->address + table->rows.count * ENTRY_SIZE;
  if (entry->table != table ||
      (cannot_unwind(entry) && !fits_signed(arm_distance(place, start), 31))) {
    close_run(link, table);
    return;
  }
  if (!table->rows.count || link->options.no_merge_exidx_entries ||
      !mean_the_same(VEC_LAST(table->rows).entry, entry))
    VEC_PUSH(link->arena, table->rows, (Row){start, entry});
  table->described_end = end;
}

static void add_section(Link *link, const UnwindIndex *index, Table *table, const Section *code) {
  size_t first = index->first_entry[code->id], count = index->entries.count;
  const Entry *entries = index->entries.items;
  if (!first || section_map(code, entries[first - 1].offset)) close_run(link, table);
  for (size_t i = first - 1; first && i < count && entries[i].code == code; i++) {
    bool is_last = i + 1 == count || entries[i + 1].code != code;
    uint64_t start = section_map(code, entries[i].offset);
    uint64_t end = is_last ? code->new_size : section_map(code, entries[i + 1].offset);
    if (start < end) add_row(link, table, &entries[i], code->address + start, code->address + end);
  }
}

static int compare_addresses(const void *a, const void *b) {
  return COMPARE((*(Section *const *)a)->address, (*(Section *const *)b)->address);
}

static bool update_table(Link *link, const UnwindIndex *index, Table *table) {
  table->rows.count = 0;
  FOR_EACH (const Section *code, index->code)
    if (code->new_size) add_section(link, index, table, code);
  close_run(link, table);

  Edit *contents = &table->carrier->edits.items[0];
  uint32_t size = (uint32_t)table->rows.count * ENTRY_SIZE;
  if (size == contents->new_size ||
      (size < contents->new_size && index->rounds > ROUNDS_THAT_MAY_SHRINK))
    return false;
  contents->new_size = size;
  contents->bytes = arena_alloc(link->arena, size);
  return true;
}

bool arm_update_index(Link *link) {
  UnwindIndex *index = arm_state(link)->index;
  if (!index) return false;
  index->rounds++;
  VEC_SORT(index->code, compare_addresses);
  bool changed = false;
  FOR_EACH (Table *table, index->tables) changed |= update_table(link, index, table);
  return changed;
}

static uint32_t prel31(Link *link, const Row *row, uint64_t place, uint64_t target) {
  int32_t distance = arm_distance(place, target);
  if (!fits_signed(distance, 31))
    diag_error(link->diag,
               "the exception index at 0x%" PRIx64 " cannot reach 0x%" PRIx64
               ", which is more than 1 GiB away\n  for %s\n"
               "  build that code without unwind tables, or place it nearer to .ARM.exidx",
               place, target,
               row->entry ? link_describe_place(link, row->entry->code, row->entry->offset)
                          : "the end of the code before it");
  return bits(distance, 30, 0);
}

static void write_row(Link *link, const Row *row, uint64_t place, uint8_t *bytes) {
  const Entry *entry = row->entry;
  uint32_t how = entry ? entry->how : CANNOT_UNWIND;
  // A script that discards .ARM.extab has given up unwinding.
  if (entry && entry->extab)
    how = symbol_is_dead(entry->extab->symbol)
              ? CANNOT_UNWIND
              : prel31(link, row, place + 4, reloc_target(link, entry->extab));
  store32(bytes, prel31(link, row, place, row->address));
  store32(bytes + 4, how);
}

static void write_table(Link *link, Section *carrier, uint8_t *contents) {
  FOR_EACH (const Table *table, arm_state(link)->index->tables) {
    if (table->carrier != carrier) continue;
    // A table that may no longer shrink repeats its last row.
    Row row = {.address = carrier->address};
    for (size_t i = 0; i < carrier->new_size / ENTRY_SIZE; i++) {
      if (i < table->rows.count) row = table->rows.items[i];
      write_row(link, &row, carrier->address + i * ENTRY_SIZE, contents + i * ENTRY_SIZE);
    }
  }
}

// Exception tables, .ARM.extab, for code that is rewritten.
//
// An entry names a personality routine, holds unwind instructions, and goes on with data for that
// routine. For the routines of GCC and clang this is a table of call sites and landing pads, as
// offsets without relocations. So the table is encoded afresh in each round of layout.
#include "arch/arm/link/unwind.h"
#include "base/reader.h"
#include "base/text.h"
#include "model/moves.h"

enum { ENCODING_ULEB128 = 0x01, ENCODING_OMITTED = 0xff, ROUNDS_THAT_MAY_SHRINK = 4 };

typedef struct Extabs {
  VEC(Extab *) all;
  VEC(const UnwindEntry *) edited; // whose call-site tables follow their code
  unsigned rounds;
} Extabs;

static bool has_known_personality(const Extab *extab) {
  const Section *section = extab->section;
  for (size_t i = section_first_reloc(section, extab->offset);
       i < section->relocs.count && section->relocs.items[i].offset == extab->offset; i++) {
    const char *name = section->relocs.items[i].symbol->name;
    if (text_equal(name, "__gxx_personality_v0") || text_equal(name, "__gcc_personality_v0"))
      return true;
  }
  return false;
}

static ExtabKind read_call_sites(Link *link, Extab *extab, Reader *in) {
  if (read_le(in, 1) != ENCODING_OMITTED) return EXTAB_UNKNOWN; // landing pads have another base
  extab->has_types = read_le(in, 1) != ENCODING_OMITTED;
  extab->table_start = (uint32_t)in->at;
  uint64_t types = extab->has_types ? read_uleb(in) : 0;
  types += in->at;
  if (read_le(in, 1) != ENCODING_ULEB128) return EXTAB_UNKNOWN;
  Reader table = read_part(in, read_uleb(in));
  extab->table_end = (uint32_t)in->at;
  extab->types_after_table = types - in->at;
  while (reader_left(&table)) {
    CallSite site;
    site.start = read_uleb(&table);
    site.length = read_uleb(&table);
    site.landing_pad = read_uleb(&table);
    site.action = read_uleb(&table);
    VEC_PUSH(link->arena, extab->call_sites, site);
  }
  bool has_relocs = section_has_relocs_in(extab->section, extab->table_start, extab->table_end);
  if (in->failed || table.failed || has_relocs || (extab->has_types && types < in->at))
    return EXTAB_UNKNOWN;
  return extab->call_sites.count ? EXTAB_CALL_SITES : EXTAB_PORTABLE;
}

static ExtabKind read_extab(Link *link, Extab *extab) {
  Reader in = reader_of((Bytes){extab->section->data, extab->end});
  reader_seek(&in, extab->offset);
  uint64_t first = read_le(&in, 4);
  if (first >> 31) {
    // One of the ABI's own routines. A zero ends its list of scopes.
    unsigned routine = bits(first, 30, 24);
    if (routine) read_bytes(&in, 4 * (uint64_t)bits(first, 23, 16));
    bool has_scopes = read_le(&in, 4);
    return routine > 2 || has_scopes || in.failed ? EXTAB_UNKNOWN : EXTAB_PORTABLE;
  }
  if (!has_known_personality(extab)) return EXTAB_UNKNOWN;
  read_bytes(&in, 4 * (read_le(&in, 4) >> 24));
  return read_call_sites(link, extab, &in);
}

static bool fits_function(const UnwindEntry *entry) {
  uint64_t size = entry->end - entry->offset;
  FOR_EACH_REF (const CallSite *site, entry->extab->call_sites)
    if (!range_fits(site->start, site->length, size) || site->landing_pad >= size) return false;
  return true;
}

static int compare_extabs(const void *left, const void *right) {
  const Extab *a = *(Extab *const *)left, *b = *(Extab *const *)right;
  return a->section != b->section ? COMPARE(a->section->id, b->section->id)
                                  : COMPARE(a->offset, b->offset);
}

// Nothing but the next entry says where one ends.
static void find_extabs(Link *link, Extabs *extabs, UnwindEntries entries) {
  FOR_EACH_REF (UnwindEntry *entry, entries) {
    if (!entry->pointer) continue;
    Section *section = entry->pointer->symbol->section;
    uint64_t offset = entry->pointer->symbol->value + entry->pointer->addend;
    entry->extab = NEW(link->arena, Extab);
    if (!section || !section->live || !section->data || offset >= section->size ||
        !starts_with(section->name, ".ARM.extab"))
      continue;
    *entry->extab = (Extab){.section = section, .offset = (uint32_t)offset, .end = section->size};
    VEC_PUSH(link->arena, extabs->all, entry->extab);
  }
  VEC_SORT(extabs->all, compare_extabs);
  for (size_t i = 1; i < extabs->all.count; i++) {
    Extab *previous = extabs->all.items[i - 1], *extab = extabs->all.items[i];
    if (previous->section == extab->section) previous->end = extab->offset;
  }
  // Two functions with one entry leave an empty one before it, and then neither is understood.
  const Extab *previous = NULL;
  FOR_EACH (Extab *extab, extabs->all) {
    if (!previous || previous->offset < previous->end) extab->kind = read_extab(link, extab);
    previous = extab;
  }
}

// The bytes, and the relocations with their symbols' identities.
static Key contents_key(Link *link, const Extab *extab) {
  const Section *section = extab->section;
  Buffer key = {.arena = link->arena};
  put_le(&key, 8, (uintptr_t)section->output);
  put_le(&key, 4, extab->end - extab->offset);
  put_bytes(&key, section->data + extab->offset, extab->end - extab->offset);
  size_t end = section_first_reloc(section, extab->end);
  for (size_t i = section_first_reloc(section, extab->offset); i < end; i++) {
    const Reloc *reloc = &section->relocs.items[i];
    put_le(&key, 8, (uint64_t)(reloc->offset - extab->offset) << 32 | reloc->type);
    put_le(&key, 8, (uintptr_t)reloc->symbol);
    put_le(&key, 8, reloc->addend);
  }
  return key_of(key.data, key.size);
}

void arm_read_extabs(Link *link) {
  ArmState *state = arm_state(link);
  if (state->extabs) return;
  state->extabs = NEW(link->arena, Extabs);
  UnwindEntries entries = arm_all_entries(link);
  find_extabs(link, state->extabs, entries);
  Map by_contents = {0};
  FOR_EACH_REF (UnwindEntry *entry, entries) {
    Extab *extab = entry->extab;
    if (extab && !fits_function(entry)) extab->kind = EXTAB_UNKNOWN;
    if (!extab || extab->kind == EXTAB_UNKNOWN) continue;
    void **first = map_slot(link->arena, &by_contents, contents_key(link, extab));
    if (!*first) *first = entry;
    const UnwindEntry *equal = *first;
    extab->first_equal = equal->extab;
    if (extab->kind != EXTAB_PORTABLE) continue;
    // It has to stay even if the code that it came with turns out to be unused.
    if (equal->extab->section != extab->section)
      VEC_PUSH(link->arena, entry->source->keeps, equal->extab->section);
    entry->extab = equal->extab;
    entry->pointer = equal->pointer;
  }
}

static bool has_code_left(const UnwindEntry *entry) {
  return entry->code->live && !entry->code->replacement &&
         !range_is_deleted((InputPlace){entry->code, entry->offset}, entry->end - entry->offset);
}

void arm_edit_extabs(Link *link) {
  Extabs *extabs = arm_state(link)->extabs;
  if (!extabs) return;
  FOR_EACH_SECTION (const Section *code, link->sections) {
    UnwindEntries entries = arm_entries_of(link, code);
    FOR_EACH_REF (const UnwindEntry *entry, entries) {
      Extab *extab = entry->extab;
      if (!extab || !has_code_left(entry)) continue;
      extab->is_used = true;
      if (extab->kind != EXTAB_CALL_SITES || !code->edits.count) continue;
      VEC_PUSH(link->arena, extabs->edited, entry);
      uint32_t size = extab->table_end - extab->table_start;
      section_add_edit(link, extab->section,
                       (Edit){.kind = EDIT_BYTES,
                              .offset = extab->table_start,
                              .old_size = size,
                              .new_size = size,
                              .bytes = extab->section->data + extab->table_start});
    }
  }
  FOR_EACH (const Extab *extab, extabs->all)
    if (!extab->is_used && extab->kind != EXTAB_UNKNOWN && (extab->end - extab->offset) % 4 == 0)
      section_delete(link, extab->section, extab->offset, extab->end - extab->offset);
  const Section *sorted = NULL;
  FOR_EACH (const Extab *extab, extabs->all) {
    if (extab->section != sorted) section_sort_edits(extab->section);
    sorted = extab->section;
  }
}

// Of replaced code only the last instruction can be a call, so a bound inside it goes to its start.
static uint64_t moved_offset(const UnwindEntry *entry, uint64_t offset) {
  return moved_start((InputPlace){entry->code, entry->offset + offset}, INSIDE_TO_START) -
         moved_start((InputPlace){entry->code, entry->offset}, INSIDE_TO_START);
}

static void put_padded_uleb(Buffer *out, uint64_t value, size_t padding) {
  put_uleb(out, value);
  for (; padding; padding--) {
    out->data[out->size - 1] |= 0x80;
    put_zeros(out, 1);
  }
}

// The first number takes the padding, since no other counts it.
static Bytes encode_table(Arena *arena, const Extab *extab, Bytes records, size_t padding) {
  Buffer rest = {.arena = arena}, out = rest;
  put_le(&rest, 1, ENCODING_ULEB128);
  put_padded_uleb(&rest, records.size, extab->has_types ? 0 : padding);
  put_bytes(&rest, records.data, records.size);
  if (extab->has_types) put_padded_uleb(&out, rest.size + extab->types_after_table, padding);
  put_bytes(&out, rest.data, rest.size);
  return buffer_bytes(&out);
}

static bool update_table(Link *link, const UnwindEntry *entry, bool may_shrink) {
  const Extab *extab = entry->extab;
  Buffer records = {.arena = link->arena};
  FOR_EACH_REF (const CallSite *site, extab->call_sites) {
    uint64_t start = moved_offset(entry, site->start);
    put_uleb(&records, start);
    put_uleb(&records, moved_offset(entry, site->start + site->length) - start);
    put_uleb(&records, moved_offset(entry, site->landing_pad));
    put_uleb(&records, site->action);
  }
  // What follows the table keeps its alignment.
  Edit *edit = section_edit_at(extab->section, extab->table_start);
  size_t needed = encode_table(link->arena, extab, buffer_bytes(&records), 0).size;
  size_t size = MAX(needed + ((edit->old_size - needed) & 3), may_shrink ? 0 : edit->new_size);
  bool changed = size != edit->new_size;
  edit->bytes = encode_table(link->arena, extab, buffer_bytes(&records), size - needed).data;
  edit->new_size = (uint32_t)size;
  return changed;
}

bool arm_update_call_sites(Link *link) {
  Extabs *extabs = arm_state(link)->extabs;
  if (!extabs) return false;
  bool changed = false, may_shrink = ++extabs->rounds <= ROUNDS_THAT_MAY_SHRINK;
  FOR_EACH (const UnwindEntry *entry, extabs->edited)
    changed |= update_table(link, entry, may_shrink);
  return changed;
}

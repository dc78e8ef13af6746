// Range and location lists. Every entry stays, if only as an empty one, since GCC's location
// views are matched to entries by position.
#include "debug/follow.h"

// As range lists number them. Location lists have one more kind, a default, before BASE.
typedef enum EntryKind {
  ENTRY_END,
  ENTRY_BASE_INDEX,
  ENTRY_START_INDEX_END_INDEX,
  ENTRY_START_INDEX_LENGTH,
  ENTRY_OFFSET_PAIR,
  ENTRY_BASE,
  ENTRY_START_END,
  ENTRY_START_LENGTH,
  ENTRY_VIEW_PAIR, // GCC's extension
} EntryKind;

enum { DW_LLE_default_location = 5 };

typedef struct List {
  CompileUnit *unit;
  DebugTable *table;
  Reader in;
  Inside inside;
  InputPlace base;
} List;

// A distance, as read from the list.
typedef struct Distance {
  size_t at, size;
  uint64_t value;
} Distance;

AddressField unit_indexed_address(CompileUnit *unit, uint64_t index) {
  uint64_t at = unit->addresses_base + index * unit->header.address_size;
  Reader in = fields_reader(&unit->addresses.fields, at);
  return (AddressField){&unit->addresses, at,
                        read_address(&unit->addresses.fields, &in, unit->header.address_size)};
}

void unit_set_address(const CompileUnit *unit, AddressField field, uint64_t address) {
  if (code_outruns_relocations(field.table->link, field.place.section))
    table_set(field.table, field.at, unit->header.address_size, address);
}

static AddressField next_address(List *list, bool is_index) {
  if (is_index) return unit_indexed_address(list->unit, read_uleb(&list->in));
  size_t at = list->in.at;
  return (AddressField){
      list->table, at,
      read_address(&list->table->fields, &list->in, list->unit->header.address_size)};
}

static Distance next_distance(List *list) {
  size_t at = list->in.at, size = list->unit->header.address_size;
  uint64_t value =
      read_distance(&list->table->fields, &list->in, list->unit->header.version < 5 ? size : 0);
  return (Distance){at, list->in.at - at, value};
}

static void set_distance(List *list, Distance field, uint64_t value) {
  (list->unit->header.version < 5 ? table_set : table_set_uleb)(list->table, field.at, field.size,
                                                                value);
}

// An indexed address may also be the start of a scope.
static uint64_t follow_start(List *list, AddressField start) {
  uint64_t address =
      moved_start(start.place, start.table == list->table ? list->inside : INSIDE_TO_START);
  unit_set_address(list->unit, start, address);
  return address;
}

static void follow_base(List *list, bool is_index) {
  AddressField base = next_address(list, is_index);
  unit_set_address(list->unit, base, moved_start(base.place, INSIDE_TO_START));
  list->base = base.place;
}

// An empty range at zero would end a DWARF 4 list.
static void settle_bounds(const List *list, uint64_t *start, uint64_t *end) {
  *end = MAX(*start, *end);
  if (!*end && list->unit->header.version < 5) *start = *end = 1;
}

static void follow_start_end(List *list, bool is_index) {
  AddressField first = next_address(list, is_index), last = next_address(list, is_index);
  Inside inside = is_index ? INSIDE_TO_START : list->inside;
  uint64_t start = moved_start(first.place, inside), end = moved_end(last.place, inside);
  settle_bounds(list, &start, &end);
  unit_set_address(list->unit, first, start);
  unit_set_address(list->unit, last, end);
}

static void follow_start_length(List *list, bool is_index) {
  AddressField first = next_address(list, is_index);
  Distance length = next_distance(list);
  if (!code_outruns_relocations(list->table->link, first.place.section)) return;
  uint64_t start = follow_start(list, first);
  uint64_t end = moved_end(place_plus(first.place, length.value), list->inside);
  set_distance(list, length, MAX(start, end) - start);
}

static void follow_offset_pair(List *list) {
  Distance first = next_distance(list), last = next_distance(list);
  if (!code_outruns_relocations(list->table->link, list->base.section)) return;
  uint64_t base = moved_start(list->base, INSIDE_TO_START);
  uint64_t start = moved_start(place_plus(list->base, first.value), list->inside);
  uint64_t end = moved_end(place_plus(list->base, last.value), list->inside);
  start = MAX(start, base) - base;
  end = MAX(end, base) - base;
  settle_bounds(list, &start, &end);
  set_distance(list, first, start);
  set_distance(list, last, end);
}

static void follow_old_list(List *list, bool holds_locations) {
  const Fields *fields = &list->table->fields;
  size_t size = list->unit->header.address_size;
  while (!list->in.failed && table_visit(list->table, list->in.at)) {
    Reader ahead = list->in;
    InputPlace first = read_address(fields, &ahead, size),
               last = read_address(fields, &ahead, size);
    if (!first.section && !first.offset && !last.section && !last.offset) return;
    if (!first.section && sign_extend(first.offset, 8 * (unsigned)size) == -1) {
      read_bytes(&list->in, size);
      follow_base(list, false);
      continue;
    }
    if (list->base.section) follow_offset_pair(list);
    else follow_start_end(list, false);
    if (holds_locations) read_bytes(&list->in, read_le(&list->in, 2));
  }
}

// Returns whether the entry is of a kind that has a range.
static bool follow_entry(List *list, uint64_t kind) {
  switch (kind) {
  case ENTRY_BASE:
  case ENTRY_BASE_INDEX: follow_base(list, kind == ENTRY_BASE_INDEX); return false;
  case ENTRY_START_END:
  case ENTRY_START_INDEX_END_INDEX: follow_start_end(list, kind != ENTRY_START_END); return true;
  case ENTRY_START_LENGTH:
  case ENTRY_START_INDEX_LENGTH: follow_start_length(list, kind != ENTRY_START_LENGTH); return true;
  case ENTRY_OFFSET_PAIR: follow_offset_pair(list); return true;
  case ENTRY_VIEW_PAIR:
    read_uleb(&list->in);
    read_uleb(&list->in);
    return false;
  default: reader_fail(&list->in); return false;
  }
}

static void follow_new_list(List *list, bool holds_locations) {
  while (!list->in.failed && table_visit(list->table, list->in.at)) {
    uint64_t kind = read_le(&list->in, 1);
    if (kind == ENTRY_END) return;
    bool is_default = holds_locations && kind == DW_LLE_default_location;
    if (holds_locations && kind > DW_LLE_default_location) kind--;
    if ((is_default || follow_entry(list, kind)) && holds_locations)
      read_bytes(&list->in, read_uleb(&list->in));
  }
}

static uint64_t list_offset(const CompileUnit *unit, const DebugTable *table,
                            DwarfValue attribute) {
  if (attribute.form != DW_FORM_loclistx && attribute.form != DW_FORM_rnglistx)
    return field_address(&unit->info.fields, attribute.at, attribute.number).offset;
  uint64_t base = attribute.form == DW_FORM_loclistx ? unit->locations_base : unit->ranges_base;
  Reader in = fields_reader(&table->fields, base + attribute.number * unit->header.offset_size);
  return base + read_distance(&table->fields, &in, unit->header.offset_size);
}

bool follow_list(CompileUnit *unit, DwarfValue attribute, bool holds_locations) {
  bool is_old = unit->header.version < 5;
  DebugTable *table = holds_locations ? (is_old ? &unit->old_locations : &unit->locations)
                                      : (is_old ? &unit->old_ranges : &unit->ranges);
  List list = {.unit = unit,
               .table = table,
               .in = fields_reader(&table->fields, list_offset(unit, table, attribute)),
               .inside = holds_locations ? INSIDE_TO_LAST_BYTE : INSIDE_TO_START,
               .base = unit->base};
  (is_old ? follow_old_list : follow_new_list)(&list, holds_locations);
  return !list.in.failed;
}

static void follow_list_header(DebugTable *table, const Section *laid_out, DwarfUnit unit) {
  Reader *in = &unit.body;
  table_set(table, unit.length_at, unit.offset_size,
            section_map(laid_out, in->size) - section_map(laid_out, in->at));
  read_le(in, 4); // version and sizes
  uint64_t count = read_le(in, 4), base = in->at;
  for (uint64_t i = 0; i < count && !in->failed; i++) {
    size_t at = in->at;
    uint64_t list = base + read_distance(&table->fields, in, unit.offset_size);
    table_set(table, at, unit.offset_size,
              section_map(laid_out, list) - section_map(laid_out, base));
  }
}

void follow_list_headers(DebugTable *table) {
  if (!table->has_grown) return;
  Section *section = table->fields.section;
  section_sort_edits(section);
  section_place(section, 0);
  const Section laid_out = *section; // without the edits that follow, which keep their sizes
  section->edits.items =
      arena_copy(table->link->arena, laid_out.edits.items, laid_out.edits.count * sizeof(Edit));
  section->edits.capacity = laid_out.edits.count;
  Reader in = fields_reader(&table->fields, 0);
  for (DwarfUnit unit; dwarf_next_unit(&in, &unit);) follow_list_header(table, &laid_out, unit);
}

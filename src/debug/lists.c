// Brings range and location lists up to date after code has been edited.
//
// An entry of a list names a range of code, often as a length or as offsets from a base address.
// Those numbers may have no relocations, so nothing else would correct them. Each entry is read as
// a pair of places in the input code, both are taken through the edits (see model/moves.h), and
// the fields are written again in the form that they had. If 4 bytes are deleted at offset 8, the
// offset pair (4, 20) becomes (4, 16). DWARF 2 to 4 have no kinds of entry, so old_kind tells them
// from the values, and the rest of the file treats all versions alike.
//
// A location list also says where a variable is. If its register was renamed in part of the range,
// the entry is replaced by several. That changes the table's size, and so may a ULEB128 that grows,
// so follow_list_headers corrects the lengths and indexes at the end.
//
// Two invariants hold. Lists may share entries, so each entry is visited only once. And GCC's
// location views are matched to entries by position, so every entry stays, if only as an empty
// one, and one that is split gets more views.
#include "debug/follow.h"

// The kinds have the numbers that range lists give them. Location lists have one more kind, a
// default, before BASE.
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

enum { DW_LLE_default_location = 5, DW_LLE_start_length = 8 };

typedef struct List {
  CompileUnit *unit;
  DebugTable *table;
  Reader in;
  Inside inside;
  InputPlace base;
  bool knows_base_address;
  uint64_t base_address;
  Reader views; // a pair of numbers for each range, if there are any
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

static uint64_t start_of(InputPlace place, Inside inside) {
  return inside == INSIDE_TO_START ? moved_start(place, inside) : moved_location_start(place);
}

// An indexed address may also be the start of a scope.
static uint64_t follow_start(List *list, AddressField start) {
  uint64_t address =
      start_of(start.place, start.table == list->table ? list->inside : INSIDE_TO_START);
  unit_set_address(list->unit, start, address);
  return address;
}

static uint64_t base_address(List *list) {
  if (!list->knows_base_address) list->base_address = moved_start(list->base, INSIDE_TO_START);
  list->knows_base_address = true;
  return list->base_address;
}

static void follow_base(List *list, bool is_index) {
  AddressField base = next_address(list, is_index);
  list->base = base.place;
  list->knows_base_address = false;
  unit_set_address(list->unit, base, base_address(list));
}

// An empty range at zero would end a DWARF 4 list.
static void settle_bounds(const List *list, uint64_t *start, uint64_t *end) {
  *end = MAX(*start, *end);
  if (!*end && list->unit->header.version < 5) *start = *end = 1;
}

static void follow_start_end(List *list, bool is_index) {
  AddressField first = next_address(list, is_index), last = next_address(list, is_index);
  Inside inside = is_index ? INSIDE_TO_START : list->inside;
  uint64_t start = start_of(first.place, inside), end = moved_end(last.place, inside);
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
  uint64_t base = base_address(list);
  uint64_t start = start_of(place_plus(list->base, first.value), list->inside);
  uint64_t end = moved_end(place_plus(list->base, last.value), list->inside);
  start = MAX(start, base) - base;
  end = MAX(end, base) - base;
  settle_bounds(list, &start, &end);
  set_distance(list, first, start);
  set_distance(list, last, end);
}

static Span read_range(List *list, uint64_t kind) {
  if (kind == ENTRY_OFFSET_PAIR) {
    uint64_t first = next_distance(list).value;
    return (Span){place_plus(list->base, first), next_distance(list).value - first};
  }
  bool is_index = kind < ENTRY_OFFSET_PAIR;
  InputPlace start = next_address(list, is_index).place;
  if (kind == ENTRY_START_LENGTH || kind == ENTRY_START_INDEX_LENGTH)
    return (Span){start, next_distance(list).value};
  return (Span){start, next_address(list, is_index).place.offset - start.offset};
}

static bool has_range(uint64_t kind) {
  return kind > ENTRY_BASE_INDEX && kind < ENTRY_VIEW_PAIR && kind != ENTRY_BASE;
}

// Before DWARF 5, an entry's values tell its kind. If the entry sets the base, its mark is
// consumed.
static EntryKind old_kind(List *list) {
  const Fields *fields = &list->table->fields;
  size_t size = list->unit->header.address_size;
  Reader ahead = list->in;
  InputPlace first = read_address(fields, &ahead, size), last = read_address(fields, &ahead, size);
  if (!first.section && !first.offset && !last.section && !last.offset) return ENTRY_END;
  if (first.section || sign_extend(first.offset, 8 * (unsigned)size) != -1)
    return list->base.section ? ENTRY_OFFSET_PAIR : ENTRY_START_END;
  read_bytes(&list->in, size);
  return ENTRY_BASE;
}

static Bytes read_expression(List *list) {
  uint64_t size = list->unit->header.version < 5 ? read_le(&list->in, 2) : read_uleb(&list->in);
  return (Bytes){read_bytes(&list->in, size), size};
}

static bool has_relocation(const Fields *fields, uint64_t from, uint64_t to) {
  while (from < to && field_address(fields, from, UINT64_MAX).offset == UINT64_MAX) from++;
  return from < to;
}

static void put_location(const List *list, Buffer *out, uint64_t start, uint64_t end,
                         Bytes expression) {
  size_t size = list->unit->header.address_size;
  settle_bounds(list, &start, &end);
  if (list->unit->header.version < 5) {
    put_le(out, size, start);
    put_le(out, size, end);
    put_le(out, 2, expression.size);
  } else {
    put_le(out, 1, DW_LLE_start_length);
    put_le(out, size, start);
    put_uleb(out, end - start);
    put_uleb(out, expression.size);
  }
  put_bytes(out, expression.data, expression.size);
}

// The first and the last of the entries that take the place of one keep its views.
static void pass_views(List *list, size_t entries) {
  size_t at = list->views.at;
  uint64_t first = read_uleb(&list->views), last = read_uleb(&list->views);
  if (list->views.failed || entries < 2) return;
  Buffer *out = &list->unit->scratch;
  out->size = 0;
  put_uleb(out, first);
  put_zeros(out, 2 * entries - 2);
  put_uleb(out, last);
  table_replace(list->table, at, list->views.at - at, buffer_bytes(out));
}

// Writes an entry anew, perhaps as several, if its registers were renamed. Otherwise reads nothing.
static bool rename_entry(List *list, size_t entry_at, uint64_t kind) {
  CompileUnit *unit = list->unit;
  List ahead = *list;
  Span span = read_range(&ahead, kind);
  Section *code = span.start.section;
  Bytes expression = read_expression(&ahead);
  if (ahead.in.failed || !rename_location(unit, span, expression)) {
    pass_views(list, 1);
    return false;
  }
  list->in = ahead.in;
  if (has_relocation(&list->table->fields, list->in.at - expression.size, list->in.at))
    unit->renamed.count = 0;
  uint64_t base = unit->header.version < 5 ? base_address(list) : 0;
  Buffer *out = &unit->scratch;
  out->size = 0;
  FOR_EACH (Location part, unit->renamed)
    put_location(list, out, start_of((InputPlace){code, part.start}, list->inside) - base,
                 moved_end((InputPlace){code, part.end}, list->inside) - base, part.expression);
  if (!unit->renamed.count) put_location(list, out, 1, 1, (Bytes){0});
  table_replace(list->table, entry_at, list->in.at - entry_at, buffer_bytes(out));
  pass_views(list, unit->renamed.count);
  return true;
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

static uint64_t next_kind(List *list) {
  return list->unit->header.version < 5 ? old_kind(list) : read_le(&list->in, 1);
}

static uint64_t list_offset(const CompileUnit *unit, const DebugTable *table,
                            DwarfValue attribute) {
  if (attribute.form != DW_FORM_loclistx && attribute.form != DW_FORM_rnglistx)
    return field_address(&unit->info.fields, attribute.at, attribute.number).offset;
  uint64_t base = attribute.form == DW_FORM_loclistx ? unit->locations_base : unit->ranges_base;
  Reader in = fields_reader(&table->fields, base + attribute.number * unit->header.offset_size);
  return base + read_distance(&table->fields, &in, unit->header.offset_size);
}

static List open_list(CompileUnit *unit, DebugTable *table, DwarfValue attribute, Inside inside) {
  return (List){unit, table, fields_reader(&table->fields, list_offset(unit, table, attribute)),
                inside, .base = unit->base};
}

static List open_ranges(CompileUnit *unit, DwarfValue attribute) {
  return open_list(unit, unit->header.version < 5 ? &unit->old_ranges : &unit->ranges, attribute,
                   INSIDE_TO_START);
}

void read_ranges(CompileUnit *unit, DwarfValue attribute, SpanList *spans) {
  List list = open_ranges(unit, attribute);
  for (uint64_t kind; (kind = next_kind(&list)) != ENTRY_END && kind < ENTRY_VIEW_PAIR;) {
    if (!has_range(kind)) {
      list.base = next_address(&list, kind == ENTRY_BASE_INDEX).place;
      continue;
    }
    Span span = read_range(&list, kind);
    VEC_PUSH(unit->info.link->arena, *spans, span);
  }
}

bool follow_ranges(CompileUnit *unit, DwarfValue attribute) {
  List list = open_ranges(unit, attribute);
  for (uint64_t kind;
       table_visit(list.table, list.in.at) && (kind = next_kind(&list)) != ENTRY_END;)
    follow_entry(&list, kind);
  return !list.in.failed;
}

bool follow_locations(CompileUnit *unit, DwarfValue attribute, const DwarfValue *views) {
  bool is_old = unit->header.version < 5;
  DebugTable *table = is_old ? &unit->old_locations : &unit->locations;
  List list = open_list(unit, table, attribute, INSIDE_TO_LAST_BYTE);
  if (views) list.views = fields_reader(&table->fields, list_offset(unit, table, *views));
  for (size_t at; table_visit(table, at = list.in.at);) {
    uint64_t kind = next_kind(&list);
    if (kind == ENTRY_END) break;
    bool is_default = !is_old && kind == DW_LLE_default_location;
    if (!is_old && kind > DW_LLE_default_location) kind--;
    if (has_range(kind) && unit->has_renamings && rename_entry(&list, at, kind)) continue;
    if (is_default || follow_entry(&list, kind)) read_expression(&list);
  }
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
  if (!table->is_resized) return;
  Section *section = table->fields.section;
  section_sort_edits(section);
  section_place(section, 0);
  const Section laid_out = *section; // without the edits that follow, which keep their sizes
  if (!table->may_patch)
    section->edits.items = arena_copy(table->link->arena, laid_out.edits.items,
                                      laid_out.edits.capacity * sizeof(Edit));
  Reader in = fields_reader(&table->fields, 0);
  for (DwarfUnit unit; dwarf_next_unit(&in, &unit);) follow_list_header(table, &laid_out, unit);
}

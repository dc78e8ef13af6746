// Brings .debug_info and .debug_aranges up to date after code has been edited.
//
// An entry gives its code as a start address and, mostly, a length that has no relocation. So each
// unit's entries are read by their abbreviations, and every attribute that tells of code is taken
// through the edits: if 4 bytes are deleted from a function of 20, its DW_AT_high_pc becomes 16.
// Attributes that name a list lead on to lists.c, and those that name a register to registers.c.
//
// Entries refer to each other by offsets that have no relocations either. So no field here ever
// changes its size, and a deleted function keeps its entry, with an empty range.
#include <stdlib.h>

#include "debug/follow.h"

enum {
  DW_TAG_call_site = 0x48,
  DW_TAG_call_site_parameter,
  DW_TAG_GNU_call_site = 0x4109,
  DW_TAG_GNU_call_site_parameter,
};
enum { DW_UT_compile = 1, DW_UT_partial = 3, DW_UT_skeleton };
enum {
  DW_AT_location = 0x02,
  DW_AT_low_pc = 0x11,
  DW_AT_high_pc = 0x12,
  DW_AT_upper_bound = 0x2f,
  DW_AT_frame_base = 0x40,
  DW_AT_static_link = 0x48,
  DW_AT_entry_pc = 0x52,
  DW_AT_ranges = 0x55,
  DW_AT_addr_base = 0x73,
  DW_AT_rnglists_base = 0x74,
  DW_AT_dwo_name = 0x76,
  DW_AT_call_return_pc = 0x7d,
  DW_AT_call_pc = 0x81,
  DW_AT_loclists_base = 0x8c,
  DW_AT_GNU_call_site_value = 0x2111,
  DW_AT_GNU_call_site_target_clobbered = 0x2114,
  DW_AT_GNU_dwo_name = 0x2130,
  DW_AT_GNU_locviews = 0x2137,
};

// An attribute that has to be read, since it may tell of code or its size varies.
typedef struct Column {
  uint64_t name, form;
  size_t skipped; // the bytes of the others before it
  bool matters;
} Column;

typedef struct Abbreviation {
  uint64_t code, tag;
  bool has_children, matters;
  VEC(Column) columns;
  size_t skipped; // after those
} Abbreviation;

typedef VEC(Abbreviation) Abbreviations;

typedef struct Attribute {
  uint64_t name;
  DwarfValue value;
} Attribute;

// The code for which an entry's single locations hold.
typedef struct Scope {
  Span span;
  DwarfValue ranges; // in place of that, unless its form is zero
} Scope;

typedef struct Entry {
  uint64_t tag;
  bool has_children, matters;
  VEC(Attribute) attributes;
  VEC(Scope) scopes; // of the entries that hold it, and then its own
  SpanList spans;
} Entry;

static bool next_attribute(Reader *in, uint64_t *name, uint64_t *form) {
  *name = read_uleb(in);
  *form = read_uleb(in);
  if (*form == DW_FORM_implicit_const) read_sleb(in);
  return *name || *form;
}

static int compare_codes(const void *a, const void *b) {
  return COMPARE(((const Abbreviation *)a)->code, ((const Abbreviation *)b)->code);
}

static bool is_block(uint64_t form) {
  return form == DW_FORM_block || form == DW_FORM_block1 || form == DW_FORM_block2 ||
         form == DW_FORM_block4;
}

static bool matters(uint64_t name, uint64_t form) {
  switch (name) {
  case DW_AT_location:
  case DW_AT_low_pc:
  case DW_AT_high_pc:
  case DW_AT_frame_base:
  case DW_AT_static_link:
  case DW_AT_entry_pc:
  case DW_AT_ranges:
  case DW_AT_addr_base:
  case DW_AT_rnglists_base:
  case DW_AT_dwo_name:
  case DW_AT_call_return_pc:
  case DW_AT_call_pc:
  case DW_AT_loclists_base:
  case DW_AT_GNU_dwo_name:
  case DW_AT_GNU_locviews: return true;
  default: return form == DW_FORM_exprloc || form == DW_FORM_indirect || is_block(form);
  }
}

static void read_columns(Arena *arena, const DwarfUnit *unit, Reader *in, Abbreviation *into) {
  into->matters = into->tag == DW_TAG_call_site || into->tag == DW_TAG_GNU_call_site;
  for (uint64_t name, form; next_attribute(in, &name, &form);) {
    Column column = {name, form, into->skipped, matters(name, form)};
    size_t size = dwarf_fixed_size(unit, form);
    into->matters |= column.matters;
    into->skipped += size;
    if (!column.matters && (size || form == DW_FORM_flag_present || form == DW_FORM_implicit_const))
      continue;
    VEC_PUSH(arena, into->columns, column);
    into->skipped = 0;
  }
}

static Abbreviations read_abbreviations(Arena *arena, const DwarfUnit *unit, InputPlace place) {
  Abbreviations all = {0};
  if (!place.section) return all;
  Reader in = reader_of(section_bytes(place.section));
  reader_seek(&in, place.offset);
  for (Abbreviation next = {0}; (next.code = read_uleb(&in)); next = (Abbreviation){0}) {
    next.tag = read_uleb(&in);
    next.has_children = read_le(&in, 1);
    read_columns(arena, unit, &in, &next);
    VEC_PUSH(arena, all, next);
  }
  VEC_SORT(all, compare_codes);
  return all;
}

static const Abbreviation *find_abbreviation(const Abbreviations *all, uint64_t code) {
  if (code <= all->count && all->items[code - 1].code == code) return &all->items[code - 1];
  Abbreviation key = {.code = code};
  return all->count ? bsearch(&key, all->items, all->count, sizeof key, compare_codes) : NULL;
}

static bool next_entry(CompileUnit *unit, const Abbreviations *abbreviations, Entry *entry) {
  Reader *in = &unit->header.body;
  uint64_t code = 0;
  while (reader_left(in) && !(code = read_uleb(in))) entry->scopes.count -= entry->scopes.count > 0;
  if (!code) return false;
  const Abbreviation *abbreviation = find_abbreviation(abbreviations, code);
  if (!abbreviation) {
    reader_fail(in);
    return false;
  }
  entry->tag = abbreviation->tag;
  entry->has_children = abbreviation->has_children;
  entry->attributes.count = 0;
  entry->matters = abbreviation->matters;
  FOR_EACH_REF (const Column *column, abbreviation->columns) {
    reader_seek(in, in->at + column->skipped);
    Attribute attribute = {column->name, dwarf_read_value(in, &unit->header, column->form)};
    if (column->matters) VEC_PUSH(unit->info.link->arena, entry->attributes, attribute);
  }
  reader_seek(in, in->at + abbreviation->skipped);
  return !in->failed;
}

static bool is_address(uint64_t form) {
  return form == DW_FORM_addr || form == DW_FORM_addrx ||
         (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static bool is_list(const CompileUnit *unit, uint64_t form) {
  return form == DW_FORM_sec_offset || form == DW_FORM_loclistx || form == DW_FORM_rnglistx ||
         (unit->header.version < 4 && (form == DW_FORM_data4 || form == DW_FORM_data8));
}

static AddressField address_of(CompileUnit *unit, DwarfValue value) {
  if (value.form != DW_FORM_addr) return unit_indexed_address(unit, value.number);
  return (AddressField){&unit->info, value.at,
                        field_address(&unit->info.fields, value.at, value.number)};
}

static const DwarfValue *find_value(const Entry *entry, uint64_t name) {
  FOR_EACH_REF (const Attribute *attribute, entry->attributes)
    if (attribute->name == name) return &attribute->value;
  return NULL;
}

static InputPlace place_of(CompileUnit *unit, const Entry *entry, uint64_t name) {
  const DwarfValue *value = find_value(entry, name);
  return value && is_address(value->form) ? address_of(unit, *value).place : (InputPlace){0};
}

static InputPlace low_pc_of(CompileUnit *unit, const Entry *entry) {
  return place_of(unit, entry, DW_AT_low_pc);
}

// The scope of a call site is the call's last byte.
static Scope scope_of(CompileUnit *unit, const Entry *entry) {
  const DwarfValue *high = find_value(entry, DW_AT_high_pc),
                   *list = find_value(entry, DW_AT_ranges);
  InputPlace start = low_pc_of(unit, entry);
  if (list && is_list(unit, list->form)) return (Scope){.ranges = *list};
  if (high && is_address(high->form))
    return (Scope){.span = {start, address_of(unit, *high).place.offset - start.offset}};
  if (high)
    return (Scope){.span = {start, field_distance(&unit->info.fields, high->at, high->number)}};
  if (entry->tag != DW_TAG_call_site && entry->tag != DW_TAG_GNU_call_site)
    return entry->scopes.count ? VEC_LAST(entry->scopes) : (Scope){0};
  if (!start.section) start = place_of(unit, entry, DW_AT_call_return_pc);
  return (Scope){
      .span = {start.section ? place_plus(start, UINT64_MAX) : place_of(unit, entry, DW_AT_call_pc),
               1}};
}

static void read_bases(CompileUnit *unit, const Entry *root) {
  FOR_EACH_REF (const Attribute *attribute, root->attributes) {
    uint64_t name = attribute->name;
    uint64_t offset =
        field_address(&unit->info.fields, attribute->value.at, attribute->value.number).offset;
    if (name == DW_AT_addr_base) unit->addresses_base = offset;
    if (name == DW_AT_rnglists_base) unit->ranges_base = offset;
    if (name == DW_AT_loclists_base) unit->locations_base = offset;
    if (name == DW_AT_dwo_name || name == DW_AT_GNU_dwo_name)
      diag_warning(unit->info.link->diag,
                   "%s: its .dwo file cannot follow the changed code; compile without "
                   "-gsplit-dwarf to debug it",
                   unit->info.fields.section->file->name);
  }
  unit->base = low_pc_of(unit, root);
}

static void follow_length(CompileUnit *unit, InputPlace low, DwarfValue value) {
  if (!value.size || !code_outruns_relocations(unit->info.link, low.section)) return;
  uint64_t length = moved_length(low, field_distance(&unit->info.fields, value.at, value.number));
  bool is_leb = value.form == DW_FORM_udata;
  size_t width = value.size * (is_leb ? 7 : 8);
  if (width < 64) length = MIN(length, (1ULL << width) - 1); // the range loses what does not fit
  (is_leb ? table_set_uleb : table_set)(&unit->info, value.at, value.size, length);
}

static void follow_address(CompileUnit *unit, const Entry *entry, const Attribute *attribute) {
  AddressField field = address_of(unit, attribute->value);
  uint64_t address = moved_start(field.place, INSIDE_TO_START);
  if (attribute->name == DW_AT_high_pc)
    address = MAX(moved_end(field.place, INSIDE_TO_START),
                  moved_start(low_pc_of(unit, entry), INSIDE_TO_START));
  // A call that has moved to a shared body gets an address to which nothing returns.
  else if (attribute->name == DW_AT_call_return_pc || entry->tag == DW_TAG_GNU_call_site)
    address = moved_end(field.place, INSIDE_TO_LAST_BYTE);
  unit_set_address(unit, field, address);
}

// Before DWARF 4, only its name tells an expression from other bytes.
static bool is_expression(const Attribute *attribute) {
  uint64_t name = attribute->name, form = attribute->value.form;
  if (form == DW_FORM_exprloc) return true;
  return is_block(form) &&
         (name == DW_AT_location || name == DW_AT_frame_base || name == DW_AT_static_link ||
          name == DW_AT_upper_bound ||
          (name >= DW_AT_GNU_call_site_value && name <= DW_AT_GNU_call_site_target_clobbered));
}

// The location of a call's argument names the callee's register. Without it, the value is ignored.
static void follow_expression(CompileUnit *unit, Entry *entry, const Attribute *attribute) {
  Scope scope = VEC_LAST(entry->scopes);
  bool is_argument =
      entry->tag == DW_TAG_call_site_parameter || entry->tag == DW_TAG_GNU_call_site_parameter;
  if (is_argument && attribute->name == DW_AT_location) return;
  // The scope of a global variable has a range for each function.
  if (!may_name_register(unit, attribute->value)) return;
  entry->spans.count = 0;
  if (scope.ranges.form) read_ranges(unit, scope.ranges, &entry->spans);
  else VEC_PUSH(unit->info.link->arena, entry->spans, scope.span);
  if (follow_single_location(unit, &entry->spans, attribute->value)) return;
  const DwarfValue *location = is_argument ? find_value(entry, DW_AT_location) : NULL;
  if (location) drop_location(unit, *location);
}

static bool follow_attribute(CompileUnit *unit, Entry *entry, const Attribute *attribute) {
  DwarfValue value = attribute->value;
  if (unit->has_renamings && is_expression(attribute)) {
    follow_expression(unit, entry, attribute);
    return true;
  }
  switch (attribute->name) {
  case DW_AT_ranges: return !is_list(unit, value.form) || follow_ranges(unit, value);
  case DW_AT_location:
    return !is_list(unit, value.form) ||
           follow_locations(unit, value, find_value(entry, DW_AT_GNU_locviews));
  case DW_AT_frame_base:
  case DW_AT_static_link: return !is_list(unit, value.form) || follow_locations(unit, value, NULL);
  case DW_AT_low_pc:
  case DW_AT_high_pc:
  case DW_AT_entry_pc:
  case DW_AT_call_pc:
  case DW_AT_call_return_pc:
    if (is_address(value.form)) follow_address(unit, entry, attribute);
    else follow_length(unit, low_pc_of(unit, entry), value);
    return true;
  default: return true;
  }
}

static bool follow_unit(CompileUnit *unit, Arena *scratch, Entry *entry) {
  DwarfUnit *header = &unit->header;
  Reader *in = &header->body;
  header->version = (uint16_t)read_le(in, 2);
  uint64_t type = header->version >= 5 ? read_le(in, 1) : DW_UT_compile;
  if (header->version >= 5) header->address_size = (uint8_t)read_le(in, 1);
  InputPlace abbreviations_place = read_address(&unit->info.fields, in, header->offset_size);
  if (header->version < 5) header->address_size = (uint8_t)read_le(in, 1);
  if (header->version < 2 || header->version > 5 || header->address_size - 1U >= 8) return false;
  if (type == DW_UT_skeleton) read_le(in, 8);                           // its id
  else if (type != DW_UT_compile && type != DW_UT_partial) return true; // types have no code

  Abbreviations abbreviations = read_abbreviations(scratch, header, abbreviations_place);
  entry->scopes.count = 0;
  for (bool is_root = true; next_entry(unit, &abbreviations, entry); is_root = false) {
    if (is_root) read_bases(unit, entry);
    if (!entry->matters && !entry->has_children) continue;
    Scope scope = unit->has_renamings ? scope_of(unit, entry) : (Scope){0};
    VEC_PUSH(unit->info.link->arena, entry->scopes, scope);
    FOR_EACH_REF (const Attribute *attribute, entry->attributes)
      if (!follow_attribute(unit, entry, attribute)) return false;
    entry->scopes.count -= !entry->has_children;
  }
  return !in->failed;
}

static DebugTable open_named(Link *link, const InputFile *file, const char *name) {
  return table_open_to_patch(link, file_find_section(file, name));
}

CompileUnit compile_units_open(Link *link, const InputFile *file) {
  return (CompileUnit){.addresses = open_named(link, file, ".debug_addr"),
                       .ranges = open_named(link, file, ".debug_rnglists"),
                       .locations = open_named(link, file, ".debug_loclists"),
                       .old_ranges = open_named(link, file, ".debug_ranges"),
                       .old_locations = open_named(link, file, ".debug_loc"),
                       .scratch.arena = link->arena};
}

void compile_units_close(CompileUnit *unit) {
  follow_list_headers(&unit->ranges);
  follow_list_headers(&unit->locations);
  DebugTable *tables[] = {&unit->addresses, &unit->ranges, &unit->locations, &unit->old_ranges,
                          &unit->old_locations};
  for (size_t i = 0; i < COUNT_OF(tables); i++) table_close(tables[i]);
}

bool follow_info(Link *link, Section *section, CompileUnit *unit) {
  unit->info = table_open_to_patch(link, section);
  Reader in = fields_reader(&unit->info.fields, 0);
  Entry entry = {0};
  bool is_readable = true;
  while (is_readable && dwarf_next_unit(&in, &unit->header)) {
    Arena scratch = {0};
    is_readable = follow_unit(unit, &scratch, &entry);
    arena_release(&scratch);
  }
  table_close(&unit->info);
  return is_readable && !in.failed;
}

bool follow_address_ranges(Link *link, Section *section) {
  DebugTable table = table_open(link, section);
  Reader in = fields_reader(&table.fields, 0);
  DwarfUnit unit;
  for (size_t start = 0; dwarf_next_unit(&in, &unit); start = in.at) {
    Reader *body = &unit.body;
    read_bytes(body, 2 + unit.offset_size); // the version and the unit
    size_t size = read_le(body, 2);         // and no segments
    if (!is_power_of_two(size) || size > 8) return false;
    reader_seek(body, start + align_up(body->at - start, 2 * size));
    while (reader_left(body) >= 2 * size) {
      InputPlace place = read_address(&table.fields, body, size);
      uint64_t length = read_distance(&table.fields, body, size);
      if (code_outruns_relocations(link, place.section))
        table_set(&table, body->at - size, size, moved_length(place, length));
    }
  }
  return !in.failed;
}

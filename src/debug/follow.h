// What the parts of the debug pass share: one object's tables, and edits to their fields.
#pragma once

#include "format/dwarf.h"
#include "model/moves.h"

// A debug section that is being brought up to date. It may be missing.
typedef struct DebugTable {
  Link *link;
  Fields fields;
  uint8_t *visited, *edited; // a bit for each byte
  uint8_t *patched;
  bool may_patch, is_resized;
} DebugTable;

// The edits that delete whole functions of an object, by their addresses in memory.
typedef VEC(uintptr_t) DeadCode;

DeadCode dead_code_of(Link *link, const InputFile *file);
// Whether the place is in a dropped section or a deleted function.
bool is_dead_code(const DeadCode *dead, InputPlace place);

DebugTable table_open(Link *link, Section *section);
// An edit for each field would cost more than all else. So where it can, such a table collects the
// changes that keep their size in a copy, which takes the section's place when it is closed.
DebugTable table_open_to_patch(Link *link, Section *section);
void table_close(DebugTable *table);
// True only the first time, since lists may share entries.
bool table_visit(DebugTable *table, uint64_t at);
// Of two edits to the same bytes, the first stands.
void table_replace(DebugTable *table, uint64_t at, uint64_t old_size, Bytes bytes);
// These overrule the field's relocations. A ULEB128 keeps its size unless it has to grow.
void table_set(DebugTable *table, uint64_t at, size_t size, uint64_t value);
void table_set_uleb(DebugTable *table, uint64_t at, size_t size, uint64_t value);

typedef struct Span {
  InputPlace start;
  uint64_t length;
} Span;

typedef VEC(Span) SpanList;

// Where a variable is during the input range [start, end).
typedef struct Location {
  uint64_t start, end;
  Bytes expression;
} Location;

typedef VEC(Location) LocationList;

// A unit of .debug_info, and the tables of its object to which it refers.
typedef struct CompileUnit {
  DwarfUnit header;
  InputPlace base; // of its lists
  uint64_t addresses_base, ranges_base, locations_base;
  DebugTable info, addresses;
  DebugTable ranges, locations;         // DWARF 5
  DebugTable old_ranges, old_locations; // DWARF 2 to 4
  bool has_renamings;
  LocationList renamed;
  Buffer scratch;
} CompileUnit;

// A field that holds an address.
typedef struct AddressField {
  DebugTable *table;
  uint64_t at;
  InputPlace place;
} AddressField;

// Serves for each of the object's units in turn.
CompileUnit compile_units_open(Link *link, const InputFile *file);
void compile_units_close(CompileUnit *unit);
AddressField unit_indexed_address(CompileUnit *unit, uint64_t index);
void unit_set_address(const CompileUnit *unit, AddressField field, uint64_t address);
// These follow the list that an attribute names. `views` names GCC's views of it, or is NULL.
bool follow_ranges(CompileUnit *unit, DwarfValue attribute);
bool follow_locations(CompileUnit *unit, DwarfValue attribute, const DwarfValue *views);
// Appends the ranges of a list, as they are in the input.
void read_ranges(CompileUnit *unit, DwarfValue attribute, SpanList *spans);
// Corrects the lengths and indexes of DWARF 5 lists, if any has changed its size.
void follow_list_headers(DebugTable *table);

// False if the expression holds as it is for this code. Otherwise CompileUnit.renamed has what
// holds instead, with gaps where nothing does.
bool rename_location(CompileUnit *unit, Span span, Bytes expression);
// For an attribute whose one expression has to hold for all of this code. False if it is dropped.
bool follow_single_location(CompileUnit *unit, const SpanList *spans, DwarfValue value);
bool may_name_register(const CompileUnit *unit, DwarfValue value);
void drop_location(CompileUnit *unit, DwarfValue value);

// Fills a linker-made .debug_frame section.
void describe_shared_code(Link *link, Section *section);

// Each returns false if the section is damaged.
bool follow_info(Link *link, Section *section, CompileUnit *unit);
bool follow_address_ranges(Link *link, Section *section);
bool follow_lines(Link *link, Section *section, const DeadCode *dead);
bool follow_frames(Link *link, Section *section);
bool follow_stabs(Link *link, Section *section, const DeadCode *dead);

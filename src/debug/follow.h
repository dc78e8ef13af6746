// What the parts of the debug pass share: one object's tables, and edits to their fields.
#pragma once

#include "format/dwarf.h"
#include "model/moves.h"

// A debug section that is being brought up to date. It may be missing.
typedef struct DebugTable {
  Link *link;
  Fields fields;
  uint8_t *visited, *edited; // a bit for each byte
  bool has_grown;
} DebugTable;

// The edits that delete whole functions of an object, by their addresses in memory.
typedef VEC(uintptr_t) DeadCode;

DeadCode dead_code_of(Link *link, const InputFile *file);
// Whether the place is in a dropped section or a deleted function.
bool is_dead_code(const DeadCode *dead, InputPlace place);

DebugTable table_open(Link *link, Section *section);
// True only the first time, since lists may share entries.
bool table_visit(DebugTable *table, uint64_t at);
// Of two edits to the same bytes, the first stands.
void table_replace(DebugTable *table, uint64_t at, uint64_t old_size, Bytes bytes);
// These overrule the field's relocations. A ULEB128 keeps its size unless it has to grow.
void table_set(DebugTable *table, uint64_t at, size_t size, uint64_t value);
void table_set_uleb(DebugTable *table, uint64_t at, size_t size, uint64_t value);

// A unit of .debug_info, and the tables of its object to which it refers.
typedef struct CompileUnit {
  DwarfUnit header;
  InputPlace base; // of its lists
  uint64_t addresses_base, ranges_base, locations_base;
  DebugTable info, addresses;
  DebugTable ranges, locations;         // DWARF 5
  DebugTable old_ranges, old_locations; // DWARF 2 to 4
} CompileUnit;

// A field that holds an address.
typedef struct AddressField {
  DebugTable *table;
  uint64_t at;
  InputPlace place;
} AddressField;

// Serves for each of the object's units in turn.
CompileUnit compile_units_open(Link *link, const InputFile *file);
AddressField unit_indexed_address(CompileUnit *unit, uint64_t index);
void unit_set_address(const CompileUnit *unit, AddressField field, uint64_t address);
// Follows the list that an attribute names.
bool follow_list(CompileUnit *unit, DwarfValue attribute, bool holds_locations);
// Corrects the lengths and indexes of DWARF 5 lists, if any has grown.
void follow_list_headers(DebugTable *table);

// Fills a linker-made .debug_frame section.
void describe_shared_code(Link *link, Section *section);

// Each returns false if the section is damaged.
bool follow_info(Link *link, Section *section, CompileUnit *unit);
bool follow_address_ranges(Link *link, Section *section);
bool follow_lines(Link *link, Section *section, const DeadCode *dead);
bool follow_frames(Link *link, Section *section);
bool follow_stabs(Link *link, Section *section, const DeadCode *dead);

// Stabs. Each object keeps its own header and strings, which is how readers expect them in ELF.
// Stabs have no mark for dropped code, so its entries are deleted.
#include <ctype.h>

#include "debug/follow.h"
#include "format/stabs.h"

typedef struct Stabs {
  DebugTable entries, strings;
  const DeadCode *dead;
  Stab header;
  uint16_t deleted_count;
  InputPlace function; // the one that is open
  bool in_dead_function;
  VEC(Stab) sources;  // the entries that open the current source file
  uint64_t low, high; // the bounds of its code so far
} Stabs;

static void delete_entry(Stabs *stabs, const Stab *stab) {
  table_replace(&stabs->entries, stab->at, STAB_SIZE, (Bytes){0});
  stabs->deleted_count++;
}

// A type is defined where it is first used, as in "p:r(0,7)=*(0,1)", and later entries may need it.
// So such an entry stays, as a type without a name: ":t(0,7)=*(0,1)".
static void drop_entry(Stabs *stabs, const Stab *stab) {
  const char *colon = strchr(stab->text, ':');
  const char *type = colon ? colon + 1 + !!isalpha((unsigned char)colon[1]) : "";
  if (*type != '(' || type - stab->text < 2 || !strchr(type, '=')) {
    delete_entry(stabs, stab);
    return;
  }
  const Section *entries = stabs->entries.fields.section, *strings = stabs->strings.fields.section;
  uint8_t *entry = arena_alloc(stabs->entries.link->arena, STAB_SIZE);
  store32(entry, load32(entries->data + stab->at) + (size_t)(type - 2 - stab->text));
  entry[STAB_TYPE_AT] = STAB_LOCAL;
  table_replace(&stabs->entries, stab->at, STAB_SIZE, (Bytes){entry, STAB_SIZE});
  table_replace(&stabs->strings, (size_t)((const uint8_t *)type - 2 - strings->data), 2,
                (Bytes){(const uint8_t *)":t", 2});
}

static void set_value(Stabs *stabs, const Stab *stab, uint64_t value) {
  table_set(&stabs->entries, stab->at + STAB_VALUE_AT, 4, value);
}

static void cover(Stabs *stabs, const Section *code) {
  const Section *home = code_home(code);
  stabs->low = stabs->high ? MIN(stabs->low, home->address) : home->address;
  stabs->high = MAX(stabs->high, home->address + home->new_size);
}

// GDB ignores code outside a source file's bounds, and the compiler gives only those of `.text`.
static void follow_source(Stabs *stabs, const Stab *stab) {
  VEC_PUSH(stabs->entries.link->arena, stabs->sources, *stab);
  if (*stab->text) return;
  FOR_EACH_REF (const Stab *source, stabs->sources)
    set_value(stabs, source, *source->text ? stabs->low : stabs->high);
  stabs->sources.count = stabs->low = stabs->high = 0;
}

// A line, a bracket or a function's end. Outside a function, the assembler gives an address.
static void follow_code_place(Stabs *stabs, const Stab *stab, InputPlace place, bool is_end) {
  InputPlace function = stabs->function;
  if (function.section)
    place = place_plus(
        function, field_distance(&stabs->entries.fields, stab->at + STAB_VALUE_AT, stab->value));
  else if (is_dead_code(stabs->dead, place)) {
    delete_entry(stabs, stab);
    return;
  }
  if (place.section) cover(stabs, place.section);
  if (!code_outruns_relocations(stabs->entries.link, place.section)) return;
  uint64_t base = moved_start(function, INSIDE_TO_START);
  uint64_t address = (is_end ? moved_end : moved_start)(place, INSIDE_TO_START);
  set_value(stabs, stab, MAX(address, base) - base);
}

static void finish_unit(Stabs *stabs) {
  if (stabs->deleted_count)
    table_set(&stabs->entries, stabs->header.at + STAB_DESCRIPTION_AT, 2,
              (uint16_t)(stabs->header.description - stabs->deleted_count));
  stabs->sources.count = stabs->low = stabs->high = stabs->deleted_count = 0;
}

// Files, named types and variables of the whole file do not belong to the function around them.
static bool outlives_function(const Stab *stab) {
  const char *colon = strchr(stab->text, ':');
  return stab->type == STAB_INCLUDED_SOURCE || stab->type == STAB_BEGIN_INCLUDE ||
         stab->type == STAB_END_INCLUDE || (colon && colon[1] && strchr("tTGS", colon[1]));
}

static void set_function(Stabs *stabs, InputPlace place) {
  stabs->function = place;
  stabs->in_dead_function = is_dead_code(stabs->dead, place);
}

static void follow_entry(Stabs *stabs, const Stab *stab) {
  InputPlace place = field_address(&stabs->entries.fields, stab->at + STAB_VALUE_AT, stab->value);
  bool starts_function = stab->type == STAB_FUNCTION && *stab->text;
  bool ends_function = stab->type == STAB_FUNCTION && !*stab->text;
  if (starts_function) set_function(stabs, place);

  if (stab->type == STAB_HEADER) {
    finish_unit(stabs);
    stabs->header = *stab;
  } else if (stab->type == STAB_SOURCE) {
    follow_source(stabs, stab);
  } else if ((stabs->in_dead_function && !outlives_function(stab)) ||
             (place_is_dropped(place) && !section_is_code(place.section))) {
    drop_entry(stabs, stab);
  } else if (starts_function && place.section) {
    // The relocation would name the definition that won, which may be another object's.
    set_value(stabs, stab, moved_start(place, INSIDE_TO_START));
    cover(stabs, place.section);
  } else if (stab->type == STAB_LINE || stab->type == STAB_OPEN_BRACKET) {
    follow_code_place(stabs, stab, place, false);
  } else if (stab->type == STAB_CLOSE_BRACKET || ends_function) {
    follow_code_place(stabs, stab, place, true);
  }

  if (ends_function || stab->type == STAB_HEADER || stab->type == STAB_SOURCE)
    set_function(stabs, (InputPlace){0});
}

bool follow_stabs(Link *link, Section *section, const DeadCode *dead) {
  Section *strings = file_find_section(section->file, ".stabstr");
  if (!strings) return false;
  Stabs stabs = {table_open(link, section), table_open(link, strings), .dead = dead};
  StabReader in = {.entries = section_bytes(section), .strings = section_bytes(strings)};
  for (Stab stab; stabs_next(&in, &stab);) follow_entry(&stabs, &stab);
  finish_unit(&stabs);
  return true;
}

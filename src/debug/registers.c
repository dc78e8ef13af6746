// Variables' locations in code whose registers were renamed. A location follows its value to the
// new register, and is left out where no register holds that value any more.
#include "debug/follow.h"
#include "format/dwarf_expression.h"
#include "model/rework.h"

// The register that holds the value at this offset. Lowers `*end` to where that changes.
static uint8_t holder_of(const Rework *rework, uint8_t from, uint64_t offset, uint64_t *end) {
  const Renaming *all = rework->renamings.items;
  size_t at = 0;
  SKIP_WHILE(at, rework->renamings.count,
             all[at].from < from || (all[at].from == from && all[at].end <= offset));
  if (at == rework->renamings.count || all[at].from != from) return from;
  bool applies = all[at].start <= offset;
  *end = MIN(*end, applies ? all[at].end : all[at].start);
  return applies ? all[at].to : from;
}

// The expression as it has to be at this offset, or no bytes.
static Bytes renamed_at(const CompileUnit *unit, const Rework *rework, Bytes expression,
                        uint64_t offset, uint64_t *end) {
  Reader in = reader_of(expression);
  uint8_t *copy = NULL;
  bool is_lost = false;
  for (NamedRegister named; dwarf_next_register(&in, &unit->header, &named);) {
    uint8_t holder = holder_of(rework, named.number, offset, end);
    is_lost |= holder >= DW_OP_REGISTER_COUNT;
    if (is_lost || holder == named.number) continue;
    if (!copy) copy = arena_copy(unit->info.link->arena, expression.data, expression.size);
    copy[named.at] += holder - named.number;
  }
  if (is_lost || in.failed) return (Bytes){0};
  return copy ? (Bytes){copy, expression.size} : expression;
}

static bool are_equal(Bytes a, Bytes b) {
  return a.size == b.size && (a.data == b.data || !memcmp(a.data, b.data, a.size));
}

bool rename_location(CompileUnit *unit, Span span, Bytes expression) {
  InputPlace start = span.start;
  const Rework *rework = start.section ? code_home(start.section)->rework : NULL;
  if (!rework || !expression.size) return false;
  LocationList *parts = &unit->renamed;
  parts->count = 0;
  bool differs = false;
  uint64_t limit = start.offset + span.length, offset = start.offset;
  do {
    uint64_t end = limit;
    Bytes renamed = renamed_at(unit, rework, expression, offset, &end);
    Location *last = parts->count ? &VEC_LAST(*parts) : NULL;
    differs |= renamed.data != expression.data;
    if (last && last->end == offset && are_equal(last->expression, renamed)) last->end = end;
    else if (renamed.size)
      VEC_PUSH(unit->info.link->arena, *parts, (Location){offset, end, renamed});
    offset = end;
  } while (offset < limit);
  return differs;
}

static Bytes block_of(const CompileUnit *unit, DwarfValue value) {
  Reader in = fields_reader(&unit->info.fields, value.at);
  uint64_t size = value.form == DW_FORM_block1   ? read_le(&in, 1)
                  : value.form == DW_FORM_block2 ? read_le(&in, 2)
                  : value.form == DW_FORM_block4 ? read_le(&in, 4)
                                                 : read_uleb(&in);
  return (Bytes){read_bytes(&in, size), size};
}

bool may_name_register(const CompileUnit *unit, DwarfValue value) {
  Reader in = reader_of(block_of(unit, value));
  return dwarf_next_register(&in, &unit->header, &(NamedRegister){0}) || in.failed;
}

// An attribute cannot change its size. So a length of zero is spelled long, if its form allows.
void drop_location(CompileUnit *unit, DwarfValue value) {
  enum { LONGEST_LEB = 9 };
  if ((value.form == DW_FORM_exprloc || value.form == DW_FORM_block) && value.size <= LONGEST_LEB) {
    table_set_uleb(&unit->info, value.at, value.size, 0);
    return;
  }
  size_t size = block_of(unit, value).size;
  uint8_t *nothing = memset(arena_alloc(unit->info.link->arena, size), DW_OP_nop, size);
  table_replace(&unit->info, value.at + value.size - size, size, (Bytes){nothing, size});
}

// The one expression that holds for all of a span, or no bytes.
static Bytes renamed_throughout(CompileUnit *unit, Span span, Bytes expression) {
  if (!rename_location(unit, span, expression)) return expression;
  const Location *only = unit->renamed.items;
  return unit->renamed.count == 1 && only->end - only->start == span.length ? only->expression
                                                                            : (Bytes){0};
}

bool follow_single_location(CompileUnit *unit, const SpanList *spans, DwarfValue value) {
  Bytes expression = block_of(unit, value), common = expression;
  for (size_t i = 0; i < spans->count && expression.size; i++) {
    Bytes renamed = renamed_throughout(unit, spans->items[i], expression);
    if (!renamed.size || (i && !are_equal(renamed, common))) {
      drop_location(unit, value);
      return false;
    }
    common = renamed;
  }
  // Other bytes may have relocations.
  for (size_t i = 0; i < expression.size; i++)
    if (common.data[i] != expression.data[i])
      table_set(&unit->info, value.at + value.size - expression.size + i, 1, common.data[i]);
  return true;
}

// Lets neighbouring functions share literals.
//
// Every literal keeps its place as a possible home for its value, and takes no room if no load
// reads it. In the first rounds of layout, the loads of each value choose as few homes as they can.
// After that a load only ever goes back to its own literal, which it is sure to reach. So
// layout comes to an end, however the addresses move.
//
// For example, if three short functions in a row each load the address of x, all three loads choose
// the last function's literal, and the other two literals go with their padding.
#include "arch/arm/rewrite/rewrite.h"

enum { LAST_PLANNING_ROUND = 4, SAFETY_MARGIN = 4 };

typedef struct Load {
  const Section *section;
  Edit *edit;
  uint32_t code;
  Literal *own, *home;
} Load;

typedef struct Value {
  VEC(Literal *) homes;
  VEC(Load) loads;
} Value;

typedef struct Pools {
  VEC(Value *) values;
  unsigned rounds;
} Pools;

typedef struct ValueKey {
  const void *base; // a section, or else a symbol
  uint64_t offset;
  uint32_t group, contents;
  uint64_t thumb_bit;
} ValueKey;

static ValueKey key_for(const Program *program, const Literal *literal) {
  const Reloc *reloc = &literal->reloc;
  const Symbol *symbol = reloc->symbol;
  ValueKey key = {symbol, reloc->addend, program->groups.items[literal->code->section->id],
                  literal->contents, 0};
  if (!symbol || !symbol->section || reloc->type != R_ARM_ABS32) return key;
  // Merged strings and folded sections have many names.
  uint64_t offset = symbol->value + (symbol->type == STT_SECTION ? reloc->addend : 0);
  const Section *home = section_home_of(symbol->section, offset);
  if (section_is_code(home) && reloc->addend) return key;
  key.base = home;
  key.offset = section_is_code(home) ? offset : reloc_target(program->link, reloc) - home->address;
  key.thumb_bit = symbol->thumb;
  if (!section_is_code(home) && home->edits.count) key.base = symbol;
  return key;
}

static Value *value_of(const Program *program, Pools *pools, Map *values, const Literal *literal) {
  Arena *arena = program->link->arena;
  ValueKey key = key_for(program, literal);
  Value *value = map_get(values, key_of(&key, sizeof key));
  if (value) return value;
  value = NEW(arena, Value);
  *map_slot(arena, values, key_of(arena_copy(arena, &key, sizeof key), sizeof key)) = value;
  VEC_PUSH(arena, pools->values, value);
  return value;
}

static Pools *collect(const Rewriting *state) {
  const Program *program = state->program;
  Arena *arena = program->link->arena;
  Pools *pools = NEW(arena, Pools);
  Map values = {0};
  FOR_EACH (const Code *code, program->codes)
    FOR_EACH_REF (Edit *edit, code->section->edits) {
      const Site *site = edit->kind == EDIT_SITE ? &state->sites.items[edit->operand] : NULL;
      if (!site || !site->literal || !code->section->live) continue;
      Literal *literal = site->literal;
      Value *value = value_of(program, pools, &values, literal);
      if (site->kind == SITE_LOAD) {
        VEC_PUSH(arena, value->loads, (Load){code->section, edit, site->code, literal, literal});
      } else {
        literal->edit = edit;
        VEC_PUSH(arena, value->homes, literal);
      }
    }
  return pools;
}

static uint64_t load_address(const Load *load) {
  return load->section->address + load->edit->new_offset;
}

// Gives where the home is, or would be if some load used it.
static uint64_t home_address(const Literal *home) {
  return align_up(home->code->section->address + home->edit->new_offset, 4);
}

static bool reaches(const Load *load, const Literal *home, int32_t margin) {
  return home == load->own ||
         thumb_load_reaches(load->code, load_address(load), home_address(home), margin);
}

static int compare_loads(const void *a, const void *b) {
  return COMPARE(load_address(a), load_address(b));
}

static int compare_homes(const void *a, const void *b) {
  return COMPARE(home_address(*(Literal *const *)a), home_address(*(Literal *const *)b));
}

// A load that cannot use the last home chosen takes the farthest that it reaches.
static void plan(Value *value) {
  VEC_SORT(value->loads, compare_loads);
  VEC_SORT(value->homes, compare_homes);
  Literal *chosen = NULL;
  size_t next = 0;
  FOR_EACH_REF (Load *load, value->loads) {
    while (next < value->homes.count && home_address(value->homes.items[next]) < load_address(load))
      next++;
    if (!chosen || !reaches(load, chosen, SAFETY_MARGIN)) {
      chosen = load->own;
      for (size_t i = next;
           i < value->homes.count && reaches(load, value->homes.items[i], SAFETY_MARGIN); i++)
        chosen = value->homes.items[i];
    }
    load->home = chosen;
  }
}

static bool apply(Value *value) {
  bool changed = false;
  FOR_EACH (Literal *home, value->homes) home->users = 0;
  FOR_EACH_REF (Load *load, value->loads) {
    if (!reaches(load, load->home, 0)) load->home = load->own;
    load->home->users++;
    load->edit->reloc.symbol = load->home->code->self;
    load->edit->reloc.addend = load->home->offset;
  }
  FOR_EACH (Literal *home, value->homes) {
    uint32_t size = home->users ? home->size : 0, alignment = size ? 4 : 1;
    changed |= size != home->edit->new_size || alignment != home->edit[-1].operand;
    home->edit->new_size = size;
    home->edit[-1].operand = alignment;
  }
  return changed;
}

bool arm_update_pools(Link *link) {
  Rewriting *state = arm_state(link)->rewriting;
  if (!state) return false;
  if (!state->pools) state->pools = collect(state);
  unsigned round = state->pools->rounds++;
  bool plans = round <= LAST_PLANNING_ROUND && round % 2 == 0 &&
               pass_is_on(&link->options, PASS_SHARE_LITERALS);
  bool changed = false;
  FOR_EACH (Value *value, state->pools->values) {
    if (plans && value->homes.count > 1) plan(value);
    changed |= apply(value);
  }
  return changed;
}

// Of two mapping symbols at one address, a disassembler may believe either. A nameless local is
// not listed.
void arm_drop_stale_mappings(Link *link) {
  const Rewriting *state = arm_state(link)->rewriting;
  if (!state) return;
  FOR_EACH (const Code *code, state->program->codes) {
    const Section *section = code->section;
    if (!section->edits.count) continue;
    uint64_t end = section->size;
    for (size_t i = code->symbols.count; i--;) {
      Symbol *symbol = code->symbols.items[i];
      if (!arm_mapping_kind(symbol)) continue;
      if (section_map(section, symbol->value) >= section_map(section, end)) symbol->name = "";
      end = symbol->value;
    }
  }
}

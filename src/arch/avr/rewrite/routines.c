#include "arch/avr/rewrite/routines.h"

static const char *const names[] = {AVR_SAVES_ROUTINE, "__epilogue_restores__"};

static void append(Words *words, Words more) {
  for (uint32_t i = 0; i < more.count; i++) words->items[words->count++] = more.items[i];
}

// An XMEGA holds off interrupts by itself.
Words avr_stack_pointer_write(const Link *link) {
  if (avr_has(link, AVR_XMEGA)) return (Words){{0xbfcd, 0xbfde}, 2};
  return (Words){{0xb60f, OP_CLI, 0xbfde, 0xbe0f, 0xbfcd}, 5};
}

// The pushes; Y = SP - X; SP = Y; jump to Z.
static Words saves_words(const Link *link) {
  Words words = {0};
  for (uint32_t i = 0; i < MAX_SAVES; i++)
    words.items[words.count++] = OP_PUSH | saved_register(i) << 4;
  append(&words, (Words){{OP_IN_Y_LOW, OP_IN_Y_HIGH, 0x1bca, 0x0bdb}, 4});
  append(&words, avr_stack_pointer_write(link));
  words.items[words.count++] = OP_IJMP | (avr_has(link, AVR_LONG_PC) ? 0x10 : 0);
  return words;
}

// Loads from above Y, with X in Y's place; SP = Y + r30; Y = X; return.
static Words restores_words(const Link *link) {
  Words words = {0};
  for (uint32_t i = 0; i < MAX_SAVES; i++)
    words.items[words.count++] =
        encode_displaced(OP_LDD_Y, saved_register(i) - (i < 16 ? 0 : 2), MAX_SAVES - i);
  append(&words, (Words){{0x0fce, 0x1dd1}, 2});
  append(&words, avr_stack_pointer_write(link));
  append(&words, avr_has(link, AVR_LACKS_MOVW) ? (Words){{0x2fca, 0x2fdb, OP_RET}, 3}
                                               : (Words){{0x01ed, OP_RET}, 2});
  return words;
}

static Words words_of(const Link *link, Routine routine) {
  return routine == ROUTINE_SAVES ? saves_words(link) : restores_words(link);
}

bool avr_has_words(const Insn *insn, const Function *function, const Words *words) {
  for (uint32_t i = 0; i < words->count; i++)
    if (plain_word(insn + i, function) != words->items[i]) return false;
  return true;
}

bool avr_holds_routine(const Link *link, Routine routine, Bytes code, uint32_t saves) {
  Words words = words_of(link, routine);
  size_t first = MAX_SAVES - saves;
  if (code.size < 2 * (words.count - first)) return false;
  for (size_t i = first; i < words.count; i++)
    if (load16(code.data + 2 * (i - first)) != words.items[i]) return false;
  return true;
}

static Code *add_routine(Program *program, Routine routine, const Code *near) {
  Link *link = program->link;
  Words words = words_of(link, routine);
  uint32_t size = 2 * words.count;
  Code *body = code_add_body(program, near, routine == ROUTINE_SAVES ? "saves" : "restores", size);
  uint8_t *data = arena_alloc(link->arena, size);
  for (uint32_t at = 0; at < size; at += 2) {
    Insn insn;
    store16(data + at, words.items[at / 2]);
    avr_decode_instruction((Bytes){data + at, 2}, false, &insn);
    insn.offset = at;
    VEC_PUSH(link->arena, body->insns, insn);
  }
  body->section->data = data;
  body->shared->is_private = true;
  symbol_add_local(link, names[routine], body->section, 0, size, STT_FUNC);
  code_compact(body);
  function_freeze(body->functions.items, "it sets up a stack");
  return body;
}

static uint32_t group_of(const Program *program, const Code *code) {
  return program->groups.items[code->section->id];
}

static int32_t gain_in(const Link *link, const Function *function, RoutineGain *gain) {
  return function->frozen || function->is_dead || function->first == function->last
             ? 0
             : gain(link, function);
}

// GDB knows only one routine, so only one placement group gets it: the one that gains most.
static Code *choose_routine(Program *program, Routine routine, RoutineGain *gain) {
  Link *link = program->link;
  const Symbol *name = symbol_find(link, names[routine]);
  Code *own = name ? code_of(program, name->section) : NULL;
  if (own) {
    bool is_usable = !own->opaque && !name->value && !own->functions.items[0].is_dead;
    return is_usable && avr_holds_routine(link, routine, section_bytes(own->section), MAX_SAVES)
               ? own
               : NULL;
  }
  const Code *best = NULL;
  int64_t best_gain = 2 * (int64_t)words_of(link, routine).count;
  uint32_t group_count = 0;
  FOR_EACH (uint32_t group, program->groups) group_count = MAX(group_count, group + 1);
  int64_t *gains = NEW_ARRAY(link->arena, int64_t, group_count);
  FOR_EACH (const Code *code, program->codes)
    FOR_EACH_REF (const Function *function, code->functions) {
      int32_t saved = gain_in(link, function, gain);
      int64_t total = gains[group_of(program, code)] += MAX(saved - 2, 0);
      if (saved && total > best_gain && !code->falls_through && !code->section->keep)
        best = code, best_gain = total;
    }
  return best ? add_routine(program, routine, best) : NULL;
}

void avr_use_routine(Program *program, Routine routine, RoutineGain *gain, RoutineUse *use) {
  Code *found = avr_has(program->link, AVR_REDUCED) ? NULL : choose_routine(program, routine, gain);
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions)
      if (found && group_of(program, code) == group_of(program, found) &&
          gain_in(program->link, function, gain))
        use(program, function, found);
}

void avr_enter_routine(Program *program, Insn *first, uint32_t count, Code *routine, uint32_t saves,
                       uint32_t prefix_size) {
  Code *code = first->function->code;
  for (uint32_t i = 1; i < count; i++) first[i].history.is_deleted = true;
  first->cost += prefix_size;
  first->near_cost += prefix_size;
  first->size = first[count - 1].offset + first[count - 1].size - first->offset;
  first->ref = (Reloc){first->offset, R_AVR_CALL, routine->self, 2 * (int64_t)(MAX_SAVES - saves)};
  first->history.is_made = true;
  code_touch(code);
  if (routine->shared)
    VEC_PUSH(program->link->arena, routine->shared->uses,
             (CodeRange){code->section, first->offset, first->size});
}

bool avr_is_entered_within(const Insn *first, uint32_t count) {
  const Insn *end = first + count;
  FOR_EACH_INSN (insn, first->function) {
    if (insn > first && insn < end && insn_has_label(insn)) return true;
    if (insn->target && insn->target->function == first->function && insn->target > first &&
        insn->target < end)
      return true;
  }
  return false;
}

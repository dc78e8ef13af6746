// Shares the prologues that save registers and make a stack frame.
//
// GDB reads no frame information for AVR. It knows the plain prologue, and the one that GCC writes
// for -mcall-prologues, so that is the form used here, with libgcc's routine or a copy of it:
//
//   ldi r26, lo8(frame);  ldi r27, hi8(frame);  ldi r30, pm_lo8(1f);  ldi r31, pm_hi8(1f)
//   rjmp __prologue_saves__ + 2 * (registers that are not saved);  1:
//
// The stack ends up as it was. A function without a frame keeps its pushes, since GDB would take
// its Y for a frame pointer.
#include "arch/avr/rewriter.h"

enum {
  MAX_SAVES = 18, // r2 to r17, r28 and r29
  LOADS_SIZE = 8, // the four ldi
  OP_IN_Y_LOW = 0xb7cd,
  OP_IN_Y_HIGH = 0xb7de,
  OP_SUB_Y_X = 0x1bca,
  OP_SBC_Y_X = 0x0bdb,
  OP_SBC_Y_ZERO = 0x09d1,
};

#define CLOBBERED (1ULL | POINTER_X | POINTER_Z)

typedef struct Words {
  uint16_t items[32];
  uint32_t count;
} Words;

typedef struct Prologue {
  uint32_t saves, frame; // in bytes
  uint32_t length, size; // in instructions and in bytes; zero if there is none
} Prologue;

static uint16_t push_at(uint32_t slot) { return OP_PUSH | (slot < 16 ? slot + 2 : slot + 12) << 4; }

// SP = Y. An XMEGA holds off interrupts by itself.
static Words stack_pointer_write(const Link *link) {
  if (avr_has(link, AVR_XMEGA)) return (Words){{0xbfcd, 0xbfde}, 2};
  return (Words){{0xb60f, 0x94f8, 0xbfde, 0xbe0f, 0xbfcd}, 5};
}

static Words routine_words(const Link *link) {
  static const uint16_t y_is_sp_less_x[] = {OP_IN_Y_LOW, OP_IN_Y_HIGH, OP_SUB_Y_X, OP_SBC_Y_X};
  Words words = {0}, write = stack_pointer_write(link);
  for (uint32_t i = 0; i < MAX_SAVES; i++) words.items[words.count++] = push_at(i);
  for (size_t i = 0; i < COUNT_OF(y_is_sp_less_x); i++)
    words.items[words.count++] = y_is_sp_less_x[i];
  for (uint32_t i = 0; i < write.count; i++) words.items[words.count++] = write.items[i];
  words.items[words.count++] = OP_IJMP | (avr_has(link, AVR_LONG_PC) ? 0x10 : 0);
  return words;
}

static bool holds_routine(const Link *link, Bytes code, uint32_t first_slot) {
  Words words = routine_words(link);
  if (code.size < 2 * (size_t)(words.count - first_slot)) return false;
  for (uint32_t i = first_slot; i < words.count; i++)
    if (load16(code.data + 2 * (size_t)(i - first_slot)) != words.items[i]) return false;
  return true;
}

// The next instruction's word, or an invalid one.
static uint16_t word_at(const Insn *insn, const Function *function) {
  bool is_plain = insn < function->last && insn->flow == FLOW_NEXT && !insn->ref.symbol;
  return is_plain ? insn_word(insn) : 0xffff;
}

// `sbiw r28, n`, or `subi r28, lo8(n)` and its second half. Returns what follows, or NULL.
static const Insn *read_subtraction(const Insn *insn, const Function *function, uint32_t *size) {
  uint16_t low = word_at(insn, function);
  if ((low & 0xff30) == 0x9720) {
    *size = bits(low, 7, 6) << 4 | bits(low, 3, 0);
    return insn + 1;
  }
  if ((low & 0xf0f0) != 0x50c0) return NULL;
  uint16_t high = word_at(insn + 1, function);
  *size = immediate_of(low) | (high == OP_SBC_Y_ZERO ? 0 : immediate_of(high) << 8);
  return high == OP_SBC_Y_ZERO || (high & 0xf0f0) == 0x40d0 ? insn + 2 : NULL;
}

static Prologue read_prologue(const Link *link, const Function *function) {
  const Insn *insn = function->first;
  Prologue found = {0};
  uint32_t slot = 0;
  while (slot < MAX_SAVES - 2 && word_at(insn, function) != push_at(slot)) slot++;
  for (found.saves = MAX_SAVES - slot; slot < MAX_SAVES; slot++)
    if (word_at(insn++, function) != push_at(slot)) return (Prologue){0};
  // A small frame is made by `rcall .+0` and by pushing r0 or r1.
  for (uint16_t word; (word = word_at(insn, function)) == OP_RCALL || (word & ~0x10) == OP_PUSH;)
    found.frame += (uint32_t)-insn++->stack_change;
  if (word_at(insn++, function) != OP_IN_Y_LOW || word_at(insn++, function) != OP_IN_Y_HIGH)
    return (Prologue){0};

  uint32_t size = 0;
  const Insn *after = found.frame ? NULL : read_subtraction(insn, function, &size);
  Words write = stack_pointer_write(link);
  for (uint32_t i = 0; after && i < write.count; i++)
    after = word_at(after, function) == write.items[i] ? after + 1 : NULL;
  if (after) insn = after, found.frame = size;
  found.length = (uint32_t)(insn - function->first);
  found.size = insn[-1].offset + 2 - function->start;
  return insn < function->last ? found : (Prologue){0};
}

static bool is_entered_within(const Function *function, const Prologue *prologue) {
  const Insn *end = function->first + prologue->length;
  for (const Insn *insn = function->first; insn < function->last; insn++) {
    if (insn > function->first && insn < end && insn->flags & (INSN_BOUNDARY | INSN_ENTERED))
      return true;
    if (insn->target && insn->target->function == function && insn->target > function->first &&
        insn->target < end)
      return true;
  }
  return false;
}

// What sharing its prologue would save, if the routine is near.
static int32_t gain_of(const Link *link, const Function *function) {
  if (function->frozen || function->is_dead || function->first->live & CLOBBERED) return 0;
  Prologue prologue = read_prologue(link, function);
  if (!prologue.length || is_entered_within(function, &prologue)) return 0;
  return MAX((int32_t)prologue.size - LOADS_SIZE - 2, 0);
}

static Code *add_routine(Program *program, const Code *near) {
  Link *link = program->link;
  Words words = routine_words(link);
  uint32_t size = 2 * words.count;
  Code *body = code_add_body(program, near, "saves", size);
  uint8_t *data = arena_alloc(link->arena, size);
  for (uint32_t at = 0; at < size; at += 2) {
    Insn insn;
    store16(data + at, words.items[at / 2]);
    avr_decode_instruction((Bytes){data + at, 2}, false, &insn);
    insn.offset = at;
    if (insn.flow == FLOW_JUMP_INDIRECT) insn.reads = ALL_REGISTERS;
    VEC_PUSH(link->arena, body->insns, insn);
  }
  body->section->data = data;
  body->shared->is_private = true;
  symbol_add_local(link, AVR_SAVES_ROUTINE, body->section, 0, size, STT_FUNC);
  code_compact(body);
  function_freeze(body->functions.items, "it sets up a stack");
  return body;
}

static void share(Program *program, Function *function, Code *routine) {
  Prologue prologue = read_prologue(program->link, function);
  Insn *first = function->first;
  for (uint32_t i = 1; i < prologue.length; i++) first[i].flags |= INSN_DELETED;
  avr_describe_transfer(program->link, first, OP_RCALL);
  first->cost += LOADS_SIZE;
  first->near_cost += LOADS_SIZE;
  first->size = prologue.size;
  first->operand = SITE_SAVES | prologue.frame;
  first->ref = (Reloc){first->offset, R_AVR_CALL, routine->self, 2 * (MAX_SAVES - prologue.saves)};
  first->flags |= INSN_MADE | INSN_UNSHARED;
  first->stack_change = -(int32_t)(prologue.saves + prologue.frame);
  function->code->changed = true;
  if (routine->shared)
    VEC_PUSH(program->link->arena, routine->shared->uses,
             (CodeRange){function->code->section, first->offset, first->size});
}

static uint32_t group_of(const Program *program, const Code *code) {
  return program->groups.items[code->section->id];
}

// GDB knows only one routine, so only one placement group gets it: the one that gains most.
static Code *choose_routine(Program *program) {
  Link *link = program->link;
  const Symbol *name = symbol_find(link, AVR_SAVES_ROUTINE);
  Code *own = name ? code_of(program, name->section) : NULL;
  if (own) {
    bool is_usable = !own->opaque && !name->value && !own->functions.items[0].is_dead;
    return is_usable && holds_routine(link, section_bytes(own->section), 0) ? own : NULL;
  }
  const Code *best = NULL;
  int64_t best_gain = 2 * (int64_t)routine_words(link).count;
  uint32_t group_count = 0;
  FOR_EACH (uint32_t group, program->groups) group_count = MAX(group_count, group + 1);
  int64_t *gains = NEW_ARRAY(link->arena, int64_t, group_count);
  FOR_EACH (const Code *code, program->codes)
    FOR_EACH_REF (const Function *function, code->functions) {
      int32_t gain = gain_of(link, function);
      int64_t total = gains[group_of(program, code)] += MAX(gain - 2, 0);
      if (gain && total > best_gain && !code->falls_through) best = code, best_gain = total;
    }
  return best ? add_routine(program, best) : NULL;
}

void avr_share_saves(Program *program) {
  if (avr_has(program->link, AVR_REDUCED)) return;
  Code *routine = choose_routine(program);
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions)
      if (routine && group_of(program, code) == group_of(program, routine) &&
          gain_of(program->link, function))
        share(program, function, routine);
}

static Fixup after_loads(const Fixup *fixup) {
  Fixup jump = *fixup;
  jump.address += LOADS_SIZE;
  if (jump.bytes) jump.bytes += LOADS_SIZE;
  return jump;
}

// Where Z cannot point, the site takes its old size and keeps its instructions.
uint32_t avr_size_saves(const Fixup *fixup, const Edit *site, uint32_t at_least) {
  Fixup jump = after_loads(fixup);
  uint32_t size = LOADS_SIZE + avr_jump_size(&jump, MAX(at_least, LOADS_SIZE) - LOADS_SIZE);
  bool fits = size >= at_least && avr_pointer_reaches(fixup->link, fixup->address + size);
  return fits ? size : site->old_size;
}

static void put_loads(uint8_t *out, uint32_t frame, uint64_t next) {
  uint8_t values[] = {(uint8_t)frame, (uint8_t)(frame >> 8), (uint8_t)(next >> 1),
                      (uint8_t)(next >> 9)};
  static const uint8_t registers[] = {26, 27, 30, 31};
  for (size_t i = 0; i < COUNT_OF(values); i++)
    store16(out + 2 * i, encode_ldi(registers[i], values[i]));
}

void avr_write_saves(const Fixup *fixup, const Edit *site) {
  if (site->new_size == site->old_size) {
    memcpy(fixup->bytes, fixup->section->data + site->offset, site->old_size);
    return;
  }
  put_loads(fixup->bytes, site->operand & SITE_OPCODE, fixup->address + site->new_size);
  Fixup jump = after_loads(fixup);
  avr_write_jump(&jump, OP_RJMP, site->new_size - LOADS_SIZE);
}

bool avr_read_saves(const Program *program, const Insn *original, ImageView view, Readback *found) {
  const Link *link = program->link;
  Prologue prologue = read_prologue(link, original->function);
  Readback jump;
  if (original->offset != original->function->start || !prologue.length ||
      view.bytes.size < LOADS_SIZE ||
      !avr_read_transfer(program, view_after(view, LOADS_SIZE), &jump) || jump.flow != FLOW_JUMP)
    return false;
  found->size = LOADS_SIZE + jump.size;
  found->consumed = prologue.length;
  found->clobbers = CLOBBERED;
  uint8_t loads[LOADS_SIZE];
  put_loads(loads, prologue.frame, view.address + found->size);
  return !memcmp(loads, view.bytes.data, LOADS_SIZE) &&
         avr_pointer_reaches(link, view.address + found->size) &&
         holds_routine(link, image_view_at(program, jump.target).bytes, MAX_SAVES - prologue.saves);
}

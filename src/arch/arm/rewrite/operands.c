// The register fields of plain instructions, for renaming and reordering.
//
// An instruction keeps its encoding, so none grows. One that comes to have only low registers is
// narrowed later.
#include <stdatomic.h>

#include "arch/arm/isa/thumb.h"
#include "arch/arm/rewrite/rewrite.h"

enum { LOW_REGISTERS = 0xff, NONE = 0xff, SPLIT = 0xfe }; // SPLIT is in bits 7 and 2 to 0
enum { WIDE = 1, COMMUTES = 2, MOVES = 4 };               // WIDE fields have four bits

typedef struct Form {
  uint32_t mask, code;
  uint8_t at[3]; // the result and two sources
  uint8_t traits;
} Form;

static const Form forms[] = {
    {0xffc0, 0x0000, {0, 3, NONE}, MOVES},            // movs
    {0xfe00, 0x1800, {0, 3, 6}, COMMUTES},            // adds
    {0xfe00, 0x1a00, {0, 3, 6}, 0},                   // subs
    {0xe000, 0x0000, {0, 3, NONE}, 0},                // shifts, and adds and subs of a constant
    {0xf800, 0x2000, {8, NONE, NONE}, 0},             // movs of a constant
    {0xf800, 0x2800, {NONE, 8, NONE}, 0},             // cmp
    {0xf000, 0x3000, {8, 8, NONE}, 0},                // adds and subs
    {0xffc0, 0x4240, {0, 3, NONE}, 0},                // negs
    {0xffc0, 0x43c0, {0, 3, NONE}, 0},                // mvns
    {0xff00, 0x4200, {NONE, 0, 3}, 0},                // tst, cmp, cmn
    {0xfc00, 0x4000, {0, 0, 3}, 0},                   // other arithmetic
    {0xff00, 0x4400, {SPLIT, SPLIT, 3}, WIDE},        // add
    {0xff00, 0x4500, {NONE, SPLIT, 3}, WIDE},         // cmp
    {0xff00, 0x4600, {SPLIT, 3, NONE}, WIDE | MOVES}, // mov
    {0xf800, 0x4800, {8, NONE, NONE}, 0},             // ldr of a literal
    {0xfe00, 0x5600, {0, 3, 6}, 0},                   // ldrsb
    {0xf800, 0x5800, {0, 3, 6}, 0},                   // other indexed loads
    {0xe800, 0x6000, {NONE, 3, 0}, 0},                // str, strb
    {0xe800, 0x6800, {0, 3, NONE}, 0},                // ldr, ldrb
    {0xf800, 0x8000, {NONE, 3, 0}, 0},                // strh
    {0xf800, 0x8800, {0, 3, NONE}, 0},                // ldrh
    {0xf800, 0x9000, {NONE, NONE, 8}, 0},             // str to the stack
    {0xf800, 0x9800, {8, NONE, NONE}, 0},             // ldr from the stack
    {0xf800, 0xa800, {8, NONE, NONE}, 0},             // add to sp
    {0xf500, 0xb100, {NONE, 0, NONE}, 0},             // cbz, cbnz
    {0xf700, 0xb200, {0, 3, NONE}, 0},                // extending and reversing

    {0xfffff0f0, 0xea4f0000, {8, 0, NONE}, WIDE | MOVES}, // mov.w
    {0xfe008000, 0xea000000, {8, 16, 0}, WIDE},           // arithmetic on a shifted register
    {0xfbf08000, 0xf2400000, {8, NONE, NONE}, WIDE},      // movw
    {0xf8008000, 0xf0000000, {8, 16, NONE}, WIDE},        // arithmetic with a constant
    {0xfe900fc0, 0xf8100000, {12, 16, 0}, WIDE},          // indexed loads
    {0xfe100000, 0xf8100000, {12, 16, NONE}, WIDE},       // other loads
    {0xff100000, 0xf8000000, {NONE, 16, 12}, WIDE},       // stores
    {0xff80f000, 0xfa00f000, {8, 16, 0}, WIDE},           // shifts and extending
    {0xff00f000, 0xfb00f000, {8, 16, 0}, WIDE},           // multiplying and dividing
};

static unsigned field_of(uint32_t code, const Form *form, int index) {
  unsigned at = form->at[index];
  if (at == NONE) return NO_REGISTER;
  unsigned reg = at == SPLIT ? bits(code, 7, 7) << 3 | bits(code, 2, 0)
                             : code >> at & (form->traits & WIDE ? 15 : 7);
  return reg == THUMB_SP || reg == THUMB_PC ? NO_REGISTER : reg;
}

static uint32_t with_registers(uint32_t code, const Form *form, const uint8_t registers[3]) {
  for (int i = 0; i < 3; i++) {
    uint32_t at = form->at[i], reg = registers[i];
    if (reg == NO_REGISTER) continue;
    if (at == SPLIT) code = (code & ~0x87U) | (reg & 8) << 4 | (reg & 7);
    else code = (code & ~((form->traits & WIDE ? 15U : 7U) << at)) | reg << at;
  }
  return code;
}

static const Form *form_of(uint32_t code) {
  for (const Form *form = forms; form < forms + COUNT_OF(forms); form++)
    if ((code & form->mask) == form->code && (code > UINT16_MAX) == (form->mask > UINT16_MAX))
      return form;
  return NULL;
}

// Whether the fields are all that it reads and writes. With distinct registers in them, a base that
// is written back or a result that is also read shows.
static bool fields_say_all(uint32_t code, const Form *form, const uint8_t own[3]) {
  uint8_t trial[3];
  for (int i = 0; i < 3; i++) trial[i] = own[i] == NO_REGISTER ? NO_REGISTER : (uint8_t)(i + 1);
  if (own[0] != NO_REGISTER && form->at[0] == form->at[1]) trial[1] = trial[0];
  Thumb thumb = thumb_decode_code(with_registers(code, form, trial));
  Registers beside = THUMB_FLAGS | thumb_register(THUMB_SP);
  Registers sources = register_bit(trial[1]) | register_bit(trial[2]);
  bool is_indexed_store = (code & 0xff900fc0) == 0xf8000000;
  return thumb.op != OP_UNKNOWN && !is_indexed_store && (thumb.reads & ~beside) == sources &&
         (thumb.writes & ~(Registers)THUMB_FLAGS) == register_bit(trial[0]);
}

static uint32_t narrowed_with(uint32_t code, Registers live, const Form *form, const uint8_t own[3],
                              unsigned result, unsigned first) {
  uint8_t trial[3] = {(uint8_t)result, (uint8_t)first, 2};
  for (int i = 0; i < 3; i++)
    if (own[i] == NO_REGISTER) trial[i] = NO_REGISTER;
  return thumb_narrow_unless(with_registers(code, form, trial), live);
}

// What an encoding and the live flags say about the operands. Most encodings come again and again.
typedef union Shape {
  struct {
    uint32_t code;
    unsigned live_flags : 4, is_known : 1;
    unsigned registers : 12; // the PC stands for none
    unsigned form : 6, has_operands : 1;
    unsigned can_narrow : 1, short_is_tied : 1, short_is_low : 1;
  };
  uint64_t whole;
} Shape;

static Shape find_shape(uint32_t code, Registers live) {
  Shape shape = {.code = code, .live_flags = live / THUMB_N, .is_known = true};
  const Form *form = form_of(code);
  if (!form || (code & ~0x3fU) == 0x4140 || (code & ~0x3fU) == 0x4180) return shape; // adcs, sbcs
  uint8_t own[3];
  for (int i = 0; i < 3; i++) {
    own[i] = (uint8_t)field_of(code, form, i);
    shape.registers |= (own[i] & THUMB_PC) << 4 * i;
  }
  shape.form = form - forms;
  shape.has_operands = fields_say_all(code, form, own);
  shape.can_narrow = code > UINT16_MAX && narrowed_with(code, live, form, own, 0, 0);
  shape.short_is_tied = shape.can_narrow && !narrowed_with(code, live, form, own, 0, 1);
  shape.short_is_low = shape.can_narrow && !narrowed_with(code, live, form, own, 8, 8);
  return shape;
}

void arm_prepare_operands(Program *program) {
  enum { LEAST_BITS = 4, MOST_BITS = 16 };
  Rewriting *state = arm_rewriting(program);
  size_t count = 0;
  FOR_EACH (const Code *code, program->codes) count += code->insns.count;
  for (state->shape_bits = LEAST_BITS; state->shape_bits < MOST_BITS && count >> state->shape_bits;)
    state->shape_bits++;
  state->shapes = NEW_ARRAY(program->link->arena, _Atomic uint64_t, 1 << state->shape_bits);
}

static inline Shape shape_of(const Program *program, const Insn *insn) {
  uint32_t code = thumb_code_at(insn->bytes);
  uint32_t live = code > UINT16_MAX ? insn->live & THUMB_FLAGS : 0;
  const Rewriting *state = arm_rewriting(program);
  _Atomic uint64_t *slot = &state->shapes[(code + live) * 0x9e3779b1U >> (32 - state->shape_bits)];
  Shape shape = {.whole = atomic_load_explicit(slot, memory_order_relaxed)};
  if (shape.is_known && shape.code == code && shape.live_flags == live / THUMB_N) return shape;
  shape = find_shape(code, live);
  atomic_store_explicit(slot, shape.whole, memory_order_relaxed);
  return shape;
}

static uint8_t register_in(Shape shape, int index) {
  uint8_t reg = shape.registers >> 4 * index & THUMB_PC;
  return reg == THUMB_PC ? NO_REGISTER : reg;
}

bool arm_get_operands(const Program *program, const Insn *insn, Operands *operands) {
  bool is_plain = insn_kind(insn) == KIND_PLAIN;
  if (insn->operand & (MARK_IN_IT | MARK_STAYS) || insn->limits.is_unshared ||
      insn->limits.is_glued || (insn->flow != FLOW_NEXT && insn->flow != FLOW_JUMP) ||
      insn->stack_change || (is_plain && insn->ref.symbol))
    return false;
  Shape shape = shape_of(program, insn);
  if (!shape.has_operands || (insn->reads & THUMB_FLAGS && shape.code > UINT16_MAX)) return false;
  const Form *form = &forms[shape.form];
  *operands =
      (Operands){{register_in(shape, 0), register_in(shape, 1), register_in(shape, 2)},
                 .is_move = form->traits & MOVES && register_in(shape, 1) != NO_REGISTER &&
                            !(insn->writes & THUMB_FLAGS),
                 .commutes = form->traits & COMMUTES,
                 .is_tied = form->at[0] == form->at[1] && form->at[0] != NONE,
                 .saving = is_plain && shape.can_narrow ? 2 : 0,
                 .short_is_tied = is_plain && shape.short_is_tied,
                 .unfit = form->traits & WIDE ? 0 : ~(uint32_t)LOW_REGISTERS,
                 .short_registers = is_plain && shape.short_is_low ? LOW_REGISTERS : ANY_OPERAND};
  return true;
}

void arm_set_operands(const Program *program, Arena *arena, Insn *insn,
                      const uint8_t registers[3]) {
  Shape old = shape_of(program, insn);
  uint32_t code = with_registers(old.code, &forms[old.form], registers);
  // This form of cmp needs a high register, and the other can have none.
  if ((code & ~0x3fU) == 0x4500) code ^= 0x4500 ^ 0x4280;
  if (code == old.code) return;
  uint8_t *bytes = arena_alloc(arena, 4);
  if (code > UINT16_MAX) thumb_store32(bytes, code);
  else store16(bytes, code);
  Thumb thumb = thumb_decode((Bytes){bytes, 4}, false);
  insn->bytes = bytes;
  insn->key ^= old.code ^ code;
  insn->reads = thumb.reads;
  insn->writes = (thumb.writes & ~(Registers)THUMB_FLAGS) | (insn->writes & THUMB_FLAGS);
}

static bool sets_frame_pointer(const Insn *insn) {
  enum { FRAME_POINTERS = 1 << 7 | 1 << 11 };
  return insn->flow == FLOW_NEXT && insn->reads == thumb_register(THUMB_SP) &&
         insn->writes & FRAME_POINTERS && !insn->effects.loads;
}

// The renamer knows nothing of the paths to landing pads, or of what assembly means by a register.
void arm_limit_renaming(Function *function) {
  bool stays = !function->code->is_compiled;
  bool saves_link = false, has_special = false;
  FOR_EACH_INSN (insn, function) {
    if (insn->flow == FLOW_PADDING) continue;
    stays |= insn->operand & MARK_LANDING_PAD;
    if (sets_frame_pointer(insn)) note_frame_pointer(insn);
    if (insn->flow != FLOW_NEXT) continue;
    saves_link |= insn->effects.saves_link;
    has_special |= insn->limits.is_unshared;
  }
  // With special instructions and no frame, it may be a naked function.
  stays |= has_special && !saves_link;
  FOR_EACH_INSN (insn, function)
    if (stays && insn->flow != FLOW_PADDING) insn->operand |= MARK_STAYS;
}

// Turns a section into instructions for the rewriting passes.
//
// Two pairs are read as one instruction, so that they can shrink: a jump with the ret that
// relaxation deletes after it, and a branch over an rjmp, which is how compilers write a far
// branch.
#include "arch/avr/rewrite/rewriter.h"
#include "base/text.h"

enum { SHORT_REACH = 4094 };

static bool is_in_or_out(uint16_t word) { return (word & 0xf000) == 0xb000; }
static bool is_bit_access(uint16_t word) { return (word & 0xfc00) == 0x9800; }

static int32_t encoded_address(uint64_t key, bool reduced) {
  uint16_t word = (uint16_t)key;
  if (is_in_or_out(word)) return (int32_t)(bits(word, 10, 9) << 4 | bits(word, 3, 0));
  if (is_bit_access(word)) return (int32_t)bits(word, 7, 3);
  return is_lds_or_sts(word) && !reduced ? (int32_t)bits(key, 31, 16) : PORT_NONE;
}

int32_t insn_port(const Link *link, const Insn *insn) {
  if (insn_is_site(insn)) return PORT_NONE;
  int32_t address = encoded_address(insn->key, avr_has(link, AVR_REDUCED));
  if (address == PORT_NONE) return PORT_NONE;
  const Symbol *symbol = insn->ref.symbol;
  if (symbol && insn->ref.type != R_AVR_NONE) {
    if (symbol->section) return PORT_NONE;
    if (symbol->state != SYMBOL_DEFINED) return PORT_UNKNOWN;
    address = (uint16_t)(symbol->value + (uint64_t)insn->ref.addend);
  }
  return is_lds_or_sts(insn_word(insn)) && !avr_has(link, AVR_XMEGA) ? address - 32 : address;
}

// SREG, the stack pointer and, on most cores, the registers can all be reached by address.
static void add_port_effects(const Link *link, Insn *insn) {
  int32_t port = insn_port(link, insn);
  if (port == PORT_NONE) return;
  Registers reached = port == PORT_SREG ? ALL_FLAGS : port < 0 ? ALL_REGISTERS : 0;
  if (port < 0 || insn->effects.loads) insn->reads |= reached;
  if (insn->effects.stores) insn->writes |= reached;
  if (port == PORT_SPL || port == PORT_SPH || port == PORT_UNKNOWN) insn->effects.uses_stack = true;
}

void avr_describe_transfer(const Link *link, Insn *insn, uint16_t opcode) {
  insn->key = opcode;
  insn->near_cost = insn->cost = 2;
  insn->reach = 0;
  if (is_branch(opcode)) return;
  insn->flow = opcode == OP_RCALL ? FLOW_CALL : FLOW_JUMP;
  if (avr_state(link)->lacks_jmp || avr_wrap_size(link) == 8192) return;
  insn->cost = 4;
  insn->reach = SHORT_REACH;
}

// The relocation within an instruction. Null if there is none; `*fits` tells if it is an operand.
static const Reloc *reloc_of(const Section *section, uint32_t offset, size_t *last_reloc,
                             bool *fits) {
  uint16_t word = load16(section->data + offset);
  uint32_t size = instruction_size(word);
  size_t first = section_next_reloc(section, offset, last_reloc);
  size_t count = section_next_reloc(section, offset + size, last_reloc) - first;
  const Reloc *reloc = count ? &section->relocs.items[first] : NULL;
  uint32_t type = reloc ? reloc->type : R_AVR_NONE;
  if (is_jmp(word) || is_call(word)) *fits = type == R_AVR_CALL || !reloc;
  else if (is_rjmp(word) || is_rcall(word)) *fits = type == R_AVR_13_PCREL;
  else if (is_branch(word)) *fits = type == R_AVR_7_PCREL;
  else if (size == 4) *fits = type == R_AVR_16 || !reloc;
  else *fits = !reloc || avr_is_operand(type);
  if (reloc && (count > 1 || reloc->offset != offset + (type == R_AVR_16 ? 2 : 0))) *fits = false;
  return reloc;
}

static Reloc reference(const Code *code, const Insn *insn, Reloc reloc) {
  if (reloc.symbol->section != code->section) return reloc;
  Reloc local =
      code_local_ref(code, insn, (uint32_t)(reloc.symbol->value + (uint64_t)reloc.addend));
  local.offset = reloc.offset;
  local.type = reloc.type;
  return local;
}

static bool refers_to(const Code *code, const Insn *insn, uint32_t offset) {
  return insn->ref.symbol == code->self && insn->ref.addend == offset;
}

static void fuse_far_branch(const Link *link, const Code *code, Insn *insn) {
  const Section *section = code->section;
  uint32_t next = insn->offset + 2;
  if (!refers_to(code, insn, next + 2) || !is_rjmp(load16(section->data + next)) ||
      avr_state(link)->marks[section->id][next / 2])
    return;
  bool fits;
  const Reloc *jump = reloc_of(section, next, &(size_t){0}, &fits);
  if (!fits || jump->symbol->section != section) return;
  insn->ref = reference(code, insn, *jump);
  insn->key ^= BRANCH_INVERTS;
  insn->size = insn->cost = insn->near_cost = 4;
}

static void decode_transfer(const Link *link, const Code *code, Insn *insn, const Reloc *reloc,
                            bool skipped) {
  uint16_t word = insn_word(insn);
  if (is_branch(word)) {
    avr_describe_transfer(link, insn, word & ~BRANCH_DISTANCE);
    if (skipped) insn->operand = SITE_STAYS_SHORT;
    else fuse_far_branch(link, code, insn);
  } else if (is_rcall(word) && refers_to(code, insn, insn->offset + 2)) {
    insn->key = OP_RCALL; // it only makes room on the stack
    insn->flow = FLOW_NEXT;
    insn->effects.uses_stack = insn->effects.stores = true;
    insn->stack_change = -avr_return_address_size(link);
    insn->ref = (Reloc){0};
    return;
  } else {
    Transfer plan = avr_plan_transfer(link, code->section, reloc);
    avr_describe_transfer(link, insn, plan.opcode);
    insn->size = plan.size;
    if (insn->ref.symbol == code->self && insn->flow == FLOW_JUMP && instruction_size(word) == 2)
      insn->cost = 2, insn->reach = 0;
  }
  insn->ref.offset = insn->offset;
  insn->ref.type = insn->ref.symbol == code->self ? R_AVR_NONE : R_AVR_CALL;
}

// `jmp 0` and the like have no relocation. They stay as they are, wherever they go.
static void decode_absolute_transfer(Insn *insn) {
  insn->flow = insn->flow == FLOW_CALL ? FLOW_CALL_INDIRECT : FLOW_JUMP_INDIRECT;
  insn->limits.is_unshared = true;
  insn->reads = ALL_REGISTERS;
}

// Where these lead, the calling convention says nothing: to a case in the function that jumped to
// __tablejump2__, from assembly to assembly, to an interrupted instruction, or to an address that
// was just pushed.
static bool leads_anywhere(const Code *code, const Insn *insn, const Insn *previous) {
  return insn->flow == FLOW_JUMP_INDIRECT ||
         (insn->flow == FLOW_CALL_INDIRECT && !code->is_compiled) || insn_word(insn) == OP_RETI ||
         (insn->flow == FLOW_RETURN && previous && is_push(insn_word(previous)));
}

static const char *decode_next(const Link *link, Code *code, uint32_t offset, size_t *last_reloc) {
  const Section *section = code->section;
  Insn insn, *previous = code->insns.count ? &VEC_LAST(code->insns) : NULL;
  bool skipped = previous && is_skip(insn_word(previous)), fits;
  if (!avr_decode_instruction((Bytes){section->data + offset, section->size - offset},
                              avr_has(link, AVR_REDUCED), &insn))
    return "it holds data or an unknown instruction";
  const Reloc *reloc = reloc_of(section, offset, last_reloc, &fits);
  if (!fits) return "it holds data, or a branch without a relocation";
  insn.offset = offset;
  if (reloc) insn.ref = reference(code, &insn, *reloc);

  if (!insn_is_site(&insn)) add_port_effects(link, &insn);
  else if (reloc) decode_transfer(link, code, &insn, reloc, skipped);
  else decode_absolute_transfer(&insn);
  if (leads_anywhere(code, &insn, previous)) insn.reads = ALL_REGISTERS;

  if (is_skip(insn_word(&insn)) && reloc) return "it skips on a port that a relocation names";
  if (skipped) previous->ref = code_local_ref(code, previous, offset + insn.size);
  code->insns.items[code->insns.count++] = insn;
  return NULL;
}

// -mcall-prologues passes the address of the next instruction to a routine that only jumps there.
// That is no reason to leave the function alone.
static void note_shared_prologue(Code *code) {
  enum { JUMP = 4 };
  Insn *insns = code->insns.items;
  for (size_t i = 0; i + JUMP + 1 < code->insns.count; i++) {
    Insn *low = &insns[i + 2], *high = low + 1, *jump = high + 1, *next = jump + 1;
    if (jump->flow != FLOW_JUMP || !text_equal(jump->ref.symbol->name, AVR_SAVES_ROUTINE) ||
        !refers_to(code, low, next->offset) || !refers_to(code, high, next->offset))
      continue;
    low->effects.is_key_only = true;
    high->effects.is_key_only = true;
    next->place.is_entered = next->place.is_boundary = true;
    for (Insn *insn = &insns[i]; insn < next; insn++) insn->limits.is_unshared = true;
  }
}

static const char *why_untouchable(const Link *link, const Section *section) {
  const AvrState *state = avr_state(link);
  if (!(link->elf_flags & AVR_FLAGS_RELAXABLE)) return "relaxation is off";
  if (!avr_is_relaxable(section)) return "it was not assembled for relaxation";
  if (avr_has_fixed_stride(section) || !state->marks[section->id]) return "it is a table";
  for (uint32_t word = 0; word <= section->size / 2; word++)
    if (state->marks[section->id][word] & (MARK_PINNED | MARK_MEASURED))
      return "the program depends on distances within it";
  FOR_EACH (Padding padding, state->paddings)
    if (padding.section == section) return "it uses .align or .org";
  return NULL;
}

const char *avr_decode(const Program *program, Arena *arena, Code *code) {
  const Link *link = program->link;
  const char *problem = why_untouchable(link, code->section);
  FOR_EACH (const Symbol *symbol, code->symbols)
    if (symbol->type == STT_OBJECT) problem = "it holds data";
  if (!problem) VEC_RESERVE(arena, code->insns, code->section->size / 2);
  size_t last_reloc = 0;
  for (uint32_t offset = 0; !problem && offset < code->section->size;) {
    problem = decode_next(link, code, offset, &last_reloc);
    if (!problem) offset += VEC_LAST(code->insns).size;
  }
  if (!problem && code->insns.count && is_skip(insn_word(&VEC_LAST(code->insns))))
    problem = "it ends in a skip";
  if (problem) code->insns.count = 0;
  note_shared_prologue(code);
  return problem;
}

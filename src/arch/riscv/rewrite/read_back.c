// For --verify: works out from the image's own bits what each instruction does.
#include "arch/riscv/rewrite/rewriter.h"

typedef struct Fetched {
  uint32_t word, size;
  uint64_t address;
} Fetched;

static Fetched fetch_at(const Link *link, ImageView view, uint32_t skip) {
  Fetched fetched = {.address = view.address + skip};
  if (skip < view.bytes.size)
    fetched.word =
        riscv_fetch(link, (Bytes){view.bytes.data + skip, view.bytes.size - skip}, &fetched.size);
  return fetched;
}

static uint64_t wrapped(const Link *link, uint64_t address) {
  return link->target->is_64bit ? address : (uint32_t)address;
}
static int64_t low_immediate(uint32_t word) {
  return is_store(word) ? s_immediate(word) : i_immediate(word);
}

static bool sets_upper(uint32_t word) {
  return opcode_of(word) == OP_AUIPC || opcode_of(word) == OP_LUI;
}
static uint64_t upper_value(Fetched upper) {
  return (uint64_t)u_immediate(upper.word) +
         (opcode_of(upper.word) == OP_AUIPC ? upper.address : 0);
}

// c.mv expands to an add, but the addi that a zero %lo leaves is written that way too.
static uint32_t as_addi(uint32_t word) {
  bool is_move = (word & 0xfe0ff07f) == OP_REG;
  return is_move ? with_rs1(OP_IMM | rd_of(word) << 7, rs2_of(word)) : word;
}

static bool read_table_jump(const Program *program, uint16_t half, Readback *found) {
  unsigned word = program->link->target->is_64bit ? 8 : 4, index = bits(half, 9, 2);
  Bytes entry =
      image_view_at(program, riscv_jump_table_base(program->link) + (uint64_t)index * word).bytes;
  if (entry.size < word) return false;
  bool calls = index >= FIRST_CALL_INDEX;
  *found = (Readback){.size = 2,
                      .target = load_le(entry.data, word),
                      .flow = calls ? FLOW_CALL : FLOW_JUMP,
                      .link = calls ? RA : ZERO};
  return true;
}

bool riscv_read_transfer(const Program *program, ImageView view, Readback *found) {
  const Link *link = program->link;
  if (link->options.zcmt && view.bytes.size >= 2 && is_table_jump(load16(view.bytes.data)))
    return read_table_jump(program, load16(view.bytes.data), found);

  Fetched first = fetch_at(link, view, 0), second = fetch_at(link, view, first.size), jump = first;
  if (opcode_of(first.word) == OP_JAL) {
    found->target = view.address + (uint64_t)j_immediate(first.word);
  } else if (sets_upper(first.word) && (second.word & 0x707f) == OP_JALR && second.size == 4 &&
             rs1_of(second.word) == rd_of(first.word)) {
    jump = second;
    found->target = upper_value(first) + (uint64_t)i_immediate(second.word);
    if (rd_of(first.word) != rd_of(second.word)) found->clobbers = register_bit(rd_of(first.word));
  } else if ((first.word & 0xff07f) == OP_JALR) {
    found->target = (uint64_t)i_immediate(first.word);
  } else if (with_rs1(first.word, ZERO) == OP_JALR) {
    *found =
        (Readback){.size = first.size, .flow = FLOW_RETURN, .link = (uint8_t)rs1_of(first.word)};
    return true;
  } else {
    return false;
  }
  found->target = wrapped(link, found->target);
  found->size = (uint32_t)(jump.address - view.address) + jump.size;
  found->link = (uint8_t)rd_of(jump.word);
  found->flow = found->link ? FLOW_CALL : FLOW_JUMP;
  return true;
}

static bool read_jump(const Program *program, const Insn *original, ImageView view,
                      Readback *found) {
  const Link *link = program->link;
  uint64_t target = reloc_target(link, &original->ref);
  bool is_jump = riscv_read_transfer(program, view, found) && found->flow == original->flow &&
                 (found->flow == FLOW_JUMP || found->link == original->link);
  found->clobbers &= ~original->writes | (original->history.is_made ? ALL_REGISTERS : 0);
  if (is_jump && found->target == wrapped(link, target)) found->target = target;
  // A jump to the very next address takes no bytes.
  if (original->flow == FLOW_JUMP && view.address == target) *found = (Readback){.target = target};
  return is_jump || (original->flow == FLOW_JUMP && view.address == target);
}

static bool read_branch(const Link *link, const Insn *original, ImageView view, Readback *found) {
  Fetched branch = fetch_at(link, view, 0), jump = fetch_at(link, view, branch.size);
  if (opcode_of(branch.word) != OP_BRANCH) return false;
  *found =
      (Readback){.size = branch.size, .target = view.address + (uint64_t)b_immediate(branch.word)};
  if (with_b_immediate(branch.word, 0) == original->operand) return true;
  *found = (Readback){.size = 8, .target = jump.address + (uint64_t)j_immediate(jump.word)};
  return branch.word == with_b_immediate(original->operand ^ 1 << 12, 8) &&
         (jump.word & 0xfff) == OP_JAL;
}

// Whether the instruction is the original, at the right address from x0, gp or tp.
static bool reaches_directly(const Link *link, const Insn *original, uint32_t word,
                             uint64_t target) {
  const Symbol *pointer = riscv_of(link)->global_pointer;
  unsigned base = rs1_of(word);
  if (with_rs1(with_low_part(word, 0), rs1_of(original->operand)) != original->operand ||
      (base != ZERO && base != TP && (base != GP || !pointer)))
    return false;
  uint64_t start = base == GP ? symbol_address(pointer) : base == TP ? link->tls_address : 0;
  return wrapped(link, start + (uint64_t)low_immediate(word)) == wrapped(link, target);
}

static bool is_thread_local(uint32_t type) {
  return type >= R_RISCV_TPREL_HI20 && type <= R_RISCV_TPREL_ADD;
}

static bool could_drop_upper(const Link *link, const Reloc *ref, uint64_t target) {
  int64_t offset;
  if (!switch_is_on(link->options.relax, true)) return false;
  return is_thread_local(ref->type) ? fits_signed(as_register(link, target - link->tls_address), 12)
                                    : riscv_short_base(link, ref->symbol, target, &offset) >= 0;
}

static uint64_t target_of_upper(const Link *link, const Reloc *ref) {
  return ref->type >= R_RISCV_GOT_HI20 && ref->type <= R_RISCV_TLS_GD_HI20
             ? riscv_got_address(link, ref)
             : reloc_target(link, ref);
}

static uint64_t value_of(const Link *link, const Reloc *ref, uint64_t target) {
  return target -
         (is_thread_local(ref->type) && symbol_is_defined(ref->symbol) ? link->tls_address : 0);
}

// An upper half may be gone, if its users can do without it. They are then required to.
static bool read_upper(const Link *link, const Insn *original, Fetched upper, Readback *found) {
  const Reloc *ref = &original->ref;
  uint64_t target = target_of_upper(link, ref);
  bool is_there =
      ref->type == R_RISCV_TPREL_ADD
          ? upper.word == original->operand
          : sets_upper(upper.word) && rd_of(upper.word) == rd_of(original->operand) &&
                fits_signed(as_register(link, value_of(link, ref, target) - upper_value(upper)),
                            12);
  found->size = is_there ? upper.size : 0;
  return is_there || (original->key & KEY_RELAXABLE && could_drop_upper(link, ref, target));
}

static bool read_low(const Link *link, const Insn *original, uint32_t word) {
  const Reloc *ref = &original->ref;
  uint64_t target = reloc_target(link, ref);
  if (original->key & KEY_RELAXABLE && could_drop_upper(link, ref, target))
    return reaches_directly(link, original, word, target);
  return word == with_low_part(original->operand, (int64_t)value_of(link, ref, target));
}

static bool read_pcrel_low(const Program *program, const Insn *original, uint32_t word) {
  const Link *link = program->link;
  const Reloc *ref = &original->ref, *high = riscv_paired_high(ref);
  uint64_t target =
      target_of_upper(link, high) + (ref->symbol->type != STT_SECTION ? (uint64_t)ref->addend : 0);
  if (reaches_directly(link, original, word, target)) return true;
  Fetched upper = fetch_at(
      link, image_view_at(program, section_address_of(ref->symbol->section, high->offset)), 0);
  return with_low_part(word, 0) == original->operand && sets_upper(upper.word) &&
         wrapped(link, upper_value(upper) + (uint64_t)low_immediate(word)) == wrapped(link, target);
}

static bool read_pair(const Link *link, const Insn *original, ImageView view, Readback *found) {
  Fetched first = fetch_at(link, view, 0), second = fetch_at(link, view, first.size);
  uint64_t target = reloc_target(link, &original->ref);
  if (!sets_upper(first.word)) return reaches_directly(link, original, as_addi(first.word), target);
  found->size += second.size;
  return rd_of(first.word) == rs1_of(original->operand) &&
         with_low_part(second.word, 0) == original->operand &&
         wrapped(link, upper_value(first) + (uint64_t)low_immediate(second.word)) ==
             wrapped(link, target);
}

bool riscv_read_back(const Program *program, const Section *section, const Insn *original,
                     ImageView view, Readback *found) {
  const Link *link = program->link;
  (void)section;
  if (original->effects.is_conditional) return read_branch(link, original, view, found);
  if (original->flow == FLOW_JUMP || original->flow == FLOW_CALL)
    return read_jump(program, original, view, found);
  Fetched first = fetch_at(link, view, 0);
  found->size = first.size;
  if (original->history.is_made) return first.word == (original->operand & ~(31U << 7));
  if (!original->ref.symbol) return first.size && as_addi(first.word) == as_addi(original->operand);
  if (original->key & KEY_PAIR) return read_pair(link, original, view, found);
  if (sets_upper(original->operand) || original->ref.type == R_RISCV_TPREL_ADD)
    return read_upper(link, original, first, found);
  return original->effects.is_key_only ? read_pcrel_low(program, original, first.word)
                                       : read_low(link, original, as_addi(first.word));
}

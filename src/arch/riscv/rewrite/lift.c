// Decodes RV32 and RV64 with the M, A, F, D, C, Zicsr, Zifencei, Zicond and bit-manipulation
// extensions. Anything else might read the pc or any register, so its section stays untouched.
#include "arch/riscv/rewrite/rewriter.h"
#include "base/text.h"

// What the program's extensions lack may be another's encoding, or work on a pair of registers.
static bool is_available(const Link *link, uint32_t word) {
  const Riscv *riscv = riscv_of(link);
  unsigned width = funct3_of(word);
  switch (opcode_of(word)) {
  case OP_LOAD:
  case OP_STORE:
  case OP_AMO: return width != 3 || link->target->is_64bit;
  case OP_LOAD_FP:
  case OP_STORE_FP: return width == 3 ? riscv->has_double : riscv->has_float;
  case OP_MADD:
  case OP_MSUB:
  case OP_NMSUB:
  case OP_NMADD:
  case OP_FP: return riscv->has_float;
  default: return true;
  }
}

uint32_t riscv_fetch(const Link *link, Bytes bytes, uint32_t *size) {
  *size = bytes.size >= 2 && (bytes.data[0] & 3) != 3 ? 2 : 4;
  if (bytes.size < *size) return 0;
  uint32_t word =
      *size == 2 ? riscv_expand(load16(bytes.data), link->target->is_64bit) : load32(bytes.data);
  return is_available(link, word) ? word : 0;
}

static Registers x(unsigned number) { return number ? register_bit(number) : 0; }

// By funct7: the funct3 values that the base ISA, M, Zba, Zbb, Zbc, Zbs, Zbkb and Zicond use.
static bool is_standard_operation(uint32_t word) {
  static const uint8_t USED[128] = {
      [0x00] = 0xff, [0x01] = 0xff, [0x04] = 0x91, [0x05] = 0xfe, [0x07] = 0xa0, [0x10] = 0x54,
      [0x14] = 0x16, [0x20] = 0xf1, [0x24] = 0x22, [0x30] = 0x22, [0x34] = 0x02};
  return USED[word >> 25] >> funct3_of(word) & 1;
}

// Floating-point registers are not followed. Comparisons, conversions and moves have integer ones.
static bool describe_float(uint32_t word, Insn *insn) {
  unsigned operation = opcode_of(word) == OP_FP ? word >> 27 : 0;
  bool gives_integer = operation == 0x14 || operation == 0x18 || operation == 0x1c;
  bool takes_integer = operation == 0x1a || (operation == 0x1e && !rs2_of(word));
  insn->reads = takes_integer || operation == 0x16 ? x(rs1_of(word)) : 0;
  insn->reads |= operation == 0x16 ? x(rs2_of(word)) : 0; // Zfa's move from a pair
  insn->writes = gives_integer ? x(rd_of(word)) : 0;
  insn->effects.stores = true;
  return true;
}

// A trap handler may read any register, and may look at the code around the trap.
static bool describe_system(uint32_t word, Insn *insn) {
  enum {
    ECALL = OP_SYSTEM,
    WFI = 0x10500073,
    MRET = 0x30200073,
    SRET = 0x10200073,
    DRET = 0x7b200073,
    UNIMP = 0xc0001073
  };
  insn->effects.stores = insn->limits.is_unshared = true;
  if (word == UNIMP) insn->flow = FLOW_STOP;
  if (funct3_of(word) & 3) {
    insn->reads = funct3_of(word) & 4 ? 0 : x(rs1_of(word));
    insn->writes = x(rd_of(word));
    return true;
  }
  if (word != WFI) insn->reads = ALL_REGISTERS;
  if (word == MRET || word == SRET || word == DRET) insn->flow = FLOW_RETURN;
  return word == ECALL || word == EBREAK || word == WFI || insn->flow == FLOW_RETURN;
}

static void describe_indirect(uint32_t word, Insn *insn) {
  insn->reads = x(rs1_of(word));
  insn->writes = x(rd_of(word));
  insn->link = (uint8_t)rd_of(word);
  insn->flow = insn->link                                 ? FLOW_CALL_INDIRECT
               : rs1_of(word) == RA && !i_immediate(word) ? FLOW_RETURN
                                                          : FLOW_JUMP_INDIRECT;
}

static bool describe(uint32_t word, Insn *insn) {
  Registers rd = x(rd_of(word)), rs1 = x(rs1_of(word)), rs2 = x(rs2_of(word));
  unsigned funct3 = funct3_of(word);
  insn->reads = rs1;
  insn->writes = rd;
  switch (opcode_of(word)) {
  case OP_LUI:
  case OP_AUIPC: insn->reads = 0; return true;
  case OP_IMM:
  case OP_IMM_32:
    if (!funct3 && rd_of(word) == SP && rs1_of(word) == SP)
      insn->stack_change = (int32_t)i_immediate(word);
    return true;
  case OP_REG:
  case OP_REG_32: insn->reads |= rs2; return is_standard_operation(word);
  case OP_LOAD: insn->effects.loads = true; return funct3 != 7;
  case OP_LOAD_FP:
    insn->effects.loads = true;
    insn->writes = 0;
    return funct3 >= 1 && funct3 <= 4;
  case OP_STORE:
  case OP_STORE_FP:
    insn->effects.stores = true;
    insn->writes = 0;
    if (opcode_of(word) == OP_STORE_FP) return funct3 >= 1 && funct3 <= 4;
    insn->reads |= rs2;
    if (rs2_of(word) == RA && rs1_of(word) == SP) insn->effects.saves_link = true;
    return funct3 <= 3;
  case OP_AMO:
    insn->reads |= rs2;
    insn->effects.loads = insn->effects.stores = insn->limits.is_unshared = true;
    return (funct3 == 2 || funct3 == 3) && (word >> 27 <= 4 || (word >> 27) % 4 == 0);
  case OP_FENCE:
    insn->effects.stores = insn->limits.is_unshared = true;
    insn->writes = 0;
    return funct3 <= 1;
  case OP_MADD:
  case OP_MSUB:
  case OP_NMSUB:
  case OP_NMADD:
  case OP_FP: return describe_float(word, insn);
  case OP_SYSTEM: insn->reads = insn->writes = 0; return describe_system(word, insn);
  case OP_JALR: describe_indirect(word, insn); return !funct3;
  default: return false;
  }
}

void riscv_describe_transfer(const Link *link, const Code *code, Insn *insn) {
  unsigned link_register = rd_of(insn->operand);
  bool has_short_form =
      code->variant && (link_register == ZERO || (link_register == RA && !link->target->is_64bit));
  insn->flow = link_register ? FLOW_CALL : FLOW_JUMP;
  insn->link = (uint8_t)link_register;
  insn->key = with_rs1(insn->operand, ZERO);
  insn->reads = 0;
  insn->writes = x(link_register) | x(rs1_of(insn->operand));
  insn->cost = 4;
  insn->near_cost = has_short_form ? 2 : 4;
  insn->reach = has_short_form ? REACH_OF_SHORT_JUMP : 0;
}

typedef struct Decoder {
  Link *link;
  Code *code;
  Section *section;
  size_t next_reloc, next_symbol;
  bool in_data, in_reservation;
} Decoder;

// The one relocation within the instruction that does something, if any. False if there are more.
static bool take_reloc(Decoder *decoder, const Insn *insn, const Reloc **found) {
  const RelocList *relocs = &decoder->section->relocs;
  for (; decoder->next_reloc < relocs->count &&
         relocs->items[decoder->next_reloc].offset < insn->offset + insn->size;
       decoder->next_reloc++) {
    const Reloc *reloc = &relocs->items[decoder->next_reloc];
    if (reloc->type == R_RISCV_RELAX || reloc->type == R_RISCV_NONE ||
        (reloc->type == R_RISCV_ALIGN && !reloc->addend))
      continue;
    if (*found || reloc->offset != insn->offset) return false;
    *found = reloc;
  }
  return true;
}

static uint32_t peek(const Decoder *decoder, uint32_t offset, uint32_t *size) {
  const Section *section = decoder->section;
  return riscv_fetch(decoder->link, (Bytes){section->data + offset, section->size - offset}, size);
}

static bool decode_jump(Decoder *decoder, Insn *insn, uint32_t word, const Reloc *reloc) {
  bool is_branch = opcode_of(word) == OP_BRANCH;
  int64_t target = insn->offset + (is_branch ? b_immediate(word) : j_immediate(word));
  uint32_t expected = is_branch         ? (insn->size == 2 ? R_RISCV_RVC_BRANCH : R_RISCV_BRANCH)
                      : insn->size == 2 ? R_RISCV_RVC_JUMP
                                        : R_RISCV_JAL;
  if (reloc ? reloc->type != expected : target < 0 || target >= decoder->section->size)
    return false;
  if (!reloc) insn->ref = code_local_ref(decoder->code, insn, (uint32_t)target);
  if (is_branch) {
    insn->key = insn->operand = with_b_immediate(word, 0);
    insn->flow = FLOW_JUMP;
    insn->effects.is_conditional = true;
    insn->reads = x(rs1_of(word)) | x(rs2_of(word));
    insn->reach = insn->size == 2 ? 256 : 4096;
    return funct3_of(word) / 2 != 1;
  }
  insn->operand = OP_JALR | rd_of(word) << 7;
  riscv_describe_transfer(decoder->link, decoder->code, insn);
  if (insn->ref.symbol->section == decoder->section)
    insn->cost = insn->near_cost = (uint8_t)insn->size;
  if (insn->size == 2) insn->cost = 2;
  return true;
}

static bool decode_call(Decoder *decoder, Insn *insn, uint32_t auipc) {
  uint32_t jalr = load32(decoder->section->data + insn->offset + 4);
  const Reloc *other = NULL;
  insn->size = 8;
  insn->operand = with_i_immediate(jalr, 0);
  riscv_describe_transfer(decoder->link, decoder->code, insn);
  return opcode_of(auipc) == OP_AUIPC && (jalr & 0x707f) == OP_JALR &&
         rs1_of(jalr) == rd_of(auipc) && rd_of(auipc) && take_reloc(decoder, insn, &other) &&
         !other;
}

static bool takes_low_part(uint32_t word, bool stores) {
  unsigned opcode = opcode_of(word);
  return stores ? is_store(word)
                : opcode == OP_LOAD || opcode == OP_LOAD_FP || opcode == OP_JALR ||
                      ((opcode == OP_IMM || opcode == OP_IMM_32) && !funct3_of(word));
}

// Only if the second instruction overwrites the register, so that nothing else can use the auipc.
static bool decode_pair(Decoder *decoder, Insn *insn, uint32_t auipc, const Reloc *high) {
  const Section *section = decoder->section;
  const Reloc *low = section->relocs.items + decoder->next_reloc;
  if (decoder->next_reloc == section->relocs.count || low->offset != insn->offset + 4 ||
      low->type != R_RISCV_PCREL_LO12_I || low->addend || riscv_paired_high(low) != high ||
      !is_relaxable(section, high) || !is_relaxable(section, low))
    return false;
  uint32_t word = with_i_immediate(load32(section->data + low->offset), 0);
  bool is_plain = opcode_of(word) == OP_LOAD || (opcode_of(word) == OP_IMM && !funct3_of(word));
  if (!is_plain || rd_of(word) != rd_of(auipc) || rs1_of(word) != rd_of(auipc) ||
      rd_of(word) == GP || !describe(word, insn))
    return false;
  decoder->next_reloc += 2;
  insn->size = insn->cost = 8;
  insn->operand = word;
  insn->key = word | KEY_PAIR | KEY_RELAXABLE;
  insn->reads = 0;
  insn->effects.wants_base = true;
  return true;
}

static bool decode_relocated(Decoder *decoder, Insn *insn, uint32_t word, const Reloc *reloc) {
  uint32_t type = reloc->type;
  bool relaxable = is_relaxable(decoder->section, reloc);
  if (insn->size != 4) return false;
  switch (type) {
  case R_RISCV_CALL:
  case R_RISCV_CALL_PLT: return decode_call(decoder, insn, word);
  case R_RISCV_PCREL_HI20:
  case R_RISCV_GOT_HI20:
  case R_RISCV_TLS_GOT_HI20:
  case R_RISCV_TLS_GD_HI20:
    if (opcode_of(word) != OP_AUIPC) return false;
    if (type == R_RISCV_PCREL_HI20 && decode_pair(decoder, insn, word, reloc)) return true;
    insn->limits.is_unshared = true;
    word = with_u_immediate(word, 0);
    break;
  case R_RISCV_HI20:
  case R_RISCV_TPREL_HI20:
    if (opcode_of(word) != OP_LUI) return false;
    word = with_u_immediate(word, 0);
    break;
  case R_RISCV_PCREL_LO12_I:
  case R_RISCV_PCREL_LO12_S:
    insn->limits.is_unshared = insn->effects.is_key_only = true; // fall through
  case R_RISCV_LO12_I:
  case R_RISCV_LO12_S:
  case R_RISCV_TPREL_LO12_I:
  case R_RISCV_TPREL_LO12_S:
    if (!takes_low_part(word, type == R_RISCV_LO12_S || type == R_RISCV_PCREL_LO12_S ||
                                  type == R_RISCV_TPREL_LO12_S))
      return false;
    word = with_low_part(word, 0);
    if (opcode_of(word) == OP_JALR) insn->limits.is_unshared = true;
    break;
  case R_RISCV_TPREL_ADD: break;
  default: return false;
  }
  if (relaxable && (type == R_RISCV_HI20 || type == R_RISCV_PCREL_HI20))
    insn->effects.wants_base = true;
  insn->operand = word;
  insn->key = word | (relaxable ? KEY_RELAXABLE : 0);
  if (!describe(word, insn)) return false;
  if (insn->flow == FLOW_RETURN) insn->flow = FLOW_JUMP_INDIRECT;
  return true;
}

// The offset of the next mapping symbol after this one, or the section's end.
static uint32_t follow_mapping(Decoder *decoder, uint32_t offset) {
  const SymbolList *symbols = &decoder->code->symbols;
  for (; decoder->next_symbol < symbols->count; decoder->next_symbol++) {
    const Symbol *symbol = symbols->items[decoder->next_symbol];
    if (!starts_with(symbol->name, "$d") && !starts_with(symbol->name, "$x")) continue;
    if (symbol->value > offset) return (uint32_t)MIN(symbol->value, decoder->section->size);
    decoder->in_data = symbol->name[1] == 'd';
  }
  return decoder->section->size;
}

static bool decode_padding(Decoder *decoder, Insn *insn, const Reloc *reloc) {
  if (reloc->addend <= 0 ||
      !range_fits(reloc->offset, (uint64_t)reloc->addend, decoder->section->size))
    return false;
  *insn = (Insn){
      .offset = insn->offset, .size = (uint32_t)reloc->addend, .flow = FLOW_PADDING, .operand = 1};
  while (insn->operand <= insn->size) insn->operand *= 2;
  const Reloc *other = NULL;
  return take_reloc(decoder, insn, &other) && !other;
}

static bool decode_one(Decoder *decoder, Insn *insn) {
  uint32_t word = peek(decoder, insn->offset, &insn->size);
  const Reloc *reloc = NULL;
  if (insn->size > decoder->section->size - insn->offset) return false;
  insn->size = 2; // padding may be shorter than the word that was read
  if (!take_reloc(decoder, insn, &reloc)) return false;
  if (reloc && reloc->type == R_RISCV_ALIGN) return decode_padding(decoder, insn, reloc);
  peek(decoder, insn->offset, &insn->size);
  if (!take_reloc(decoder, insn, &reloc) || (insn->size == 2 && word && !decoder->code->variant))
    return false;
  insn->cost = insn->near_cost = (uint8_t)insn->size;
  if (reloc) insn->ref = *reloc;
  if (opcode_of(word) == OP_JAL || opcode_of(word) == OP_BRANCH)
    return decode_jump(decoder, insn, word, reloc);
  if (reloc) return decode_relocated(decoder, insn, word, reloc);
  insn->key = insn->operand = word;
  if (insn->size == 2 && !load16(decoder->section->data + insn->offset)) insn->flow = FLOW_STOP;
  return insn->flow == FLOW_STOP || (opcode_of(word) != OP_AUIPC && describe(word, insn));
}

// The end of all that is known to be code.
static uint64_t end_of_known_code(const Code *code) {
  uint64_t end = 0;
  FOR_EACH (const Symbol *symbol, code->symbols)
    if (symbol->type == STT_FUNC) end = MAX(end, symbol->value + symbol->size);
  FOR_EACH_IN_CODE (const Insn *insn, code)
    if (insn->flow == FLOW_JUMP && insn->ref.symbol->section == code->section)
      end = MAX(end, reloc_offset(&insn->ref) + 1);
  return end;
}

// The assembler pads a section's end to its alignment. Zeros are also the short form of a trap.
static void mark_final_padding(Code *code) {
  size_t first = code->insns.count;
  const Insn *insns = code->insns.items;
  if (insns[first - 1].operand && insns[first - 1].operand != NOP) return;
  uint64_t known = end_of_known_code(code);
  while (first > 1 && insns[first - 1].offset >= known && !insns[first - 1].ref.symbol &&
         insns[first - 1].flow != FLOW_DATA && insns[first - 1].flow != FLOW_PADDING &&
         (insns[first - 1].operand == NOP || !insns[first - 1].operand))
    first--;
  if (first == code->insns.count || insn_continues(&insns[first - 1])) return;
  for (size_t i = first; i < code->insns.count; i++)
    code->insns.items[i] = (Insn){
        .offset = insns[i].offset, .size = insns[i].size, .flow = FLOW_PADDING, .operand = 1};
}

// It computes nothing, so it is there to mark its place or to take time.
static bool is_hint(const Insn *insn) {
  return insn->flow == FLOW_NEXT && !insn->writes && !insn_loads_or_stores(insn);
}

static void mark_signs_of_hazards(Insn *insn) {
  unsigned opcode = opcode_of(insn->operand);
  if (insn->flow == FLOW_STOP && !insn->operand) insn->effects.may_be_fill = true;
  else if (insn_loads_or_stores(insn)) insn->effects.uses_stack = insn->reads & x(SP);
  else insn->effects.steps = (opcode == OP_IMM || opcode == OP_IMM_32) && !funct3_of(insn->operand);
}

static size_t count_instructions(const Section *section) {
  size_t count = 0;
  for (uint32_t at = 0; at < section->size; count++) at += (section->data[at] & 3) == 3 ? 4 : 2;
  return count;
}

const char *riscv_decode(const Program *program, Arena *arena, Code *code) {
  Link *link = program->link;
  Decoder decoder = {link, code, .section = code->section};
  code->variant = may_compress(code->section);
  if (!code->variant) code->alignment = 4;
  size_t count = count_instructions(code->section);
  VEC_RESERVE(arena, code->insns, count);
  for (uint32_t offset = 0; offset < code->section->size; offset += VEC_LAST(code->insns).size) {
    Insn insn = {.offset = offset};
    uint32_t limit = follow_mapping(&decoder, offset);
    if (decoder.in_data) return "it holds data among its instructions";
    if (!decode_one(&decoder, &insn) || (insn.size > limit - offset && insn.flow != FLOW_PADDING))
      return is_tls_descriptor(insn.ref.type) ? "it uses a TLS descriptor"
                                              : "it has an unknown instruction or relocation";
    // Between lr and sc, a jump would void the guarantee of progress.
    if (opcode_of(insn.operand) == OP_AMO && insn.operand >> 28 == 1)
      decoder.in_reservation = insn.operand >> 27 == 2;
    if (decoder.in_reservation || is_hint(&insn)) insn.limits.is_unshared = true;
    mark_signs_of_hazards(&insn);
    if (insn.flow == FLOW_CALL && insn.link == T0 &&
        starts_with(insn.ref.symbol->name, "__riscv_save_"))
      insn.effects.saves_link = true;
    VEC_PUSH(arena, code->insns, insn);
  }
  mark_final_padding(code);
  return NULL;
}

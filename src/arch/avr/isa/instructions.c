#include "arch/avr/isa/instructions.h"

#include "arch/avr/isa/encoding.h"

// Where an encoding keeps its registers: Rd, and for some Rr.
typedef enum Form {
  NONE,
  ONE,         // Rd
  TWO,         // Rd, Rr
  UPPER,       // Rd of r16 to r31
  UPPER_TWO,   // both of r16 to r31
  MIDDLE_TWO,  // both of r16 to r23
  PAIRS,       // movw
  UPPER_PAIR,  // adiw and sbiw
  FLAG_NUMBER, // bset and bclr
  FLAG_TESTED, // a branch
} Form;

// What it does to Rd. Rr is always read.
enum { READ = 1, WRITE = 2, UPDATE = READ | WRITE };

typedef struct Encoding {
  uint16_t mask, bits;
  uint8_t form, use;
  Registers reads, writes;
  uint16_t flags;
  uint8_t flow;
} Encoding;

#define LOGIC (FLAG_S | FLAG_V | FLAG_N | FLAG_Z)
#define SHIFT (LOGIC | FLAG_C)
#define SUM (SHIFT | FLAG_H)
#define BORROW (FLAG_C | FLAG_Z)
#define R0 1ULL
#define R1_R0 3ULL
#define PRODUCT (R1_R0 | FLAG_C | FLAG_Z)
#define X POINTER_X
#define Y POINTER_Y
#define Z POINTER_Z
enum { LOAD = 1, STORE = 2, STACK = 4, TEST = 8, GLUE = 16, SKIP = TEST | GLUE, STAYS = 32 };

// The first match counts.
static const Encoding encodings[] = {
    {0xf000, 0xe000, UPPER, WRITE, 0, 0, 0, FLOW_NEXT},               // ldi
    {0xff00, 0x0100, PAIRS, WRITE, 0, 0, 0, FLOW_NEXT},               // movw
    {0xfc00, 0x2c00, TWO, WRITE, 0, 0, 0, FLOW_NEXT},                 // mov
    {0xfe0f, 0x920f, ONE, READ, 0, 0, STORE | STACK, FLOW_NEXT},      // push
    {0xfe0f, 0x900f, ONE, WRITE, 0, 0, LOAD | STACK, FLOW_NEXT},      // pop
    {0xf000, 0xc000, NONE, 0, 0, 0, 0, FLOW_JUMP},                    // rjmp
    {0xf000, 0xd000, NONE, 0, 0, 0, 0, FLOW_CALL},                    // rcall
    {0xfe0e, 0x940c, NONE, 0, 0, 0, 0, FLOW_JUMP},                    // jmp
    {0xfe0e, 0x940e, NONE, 0, 0, 0, 0, FLOW_CALL},                    // call
    {0xf800, 0xf000, FLAG_TESTED, READ, 0, 0, TEST, FLOW_JUMP},       // brbs, brbc
    {0xfc00, 0x0400, TWO, READ, BORROW, SUM, 0, FLOW_NEXT},           // cpc
    {0xfc00, 0x0800, TWO, UPDATE, BORROW, SUM, 0, FLOW_NEXT},         // sbc
    {0xfc00, 0x0c00, TWO, UPDATE, 0, SUM, 0, FLOW_NEXT},              // add
    {0xfc00, 0x1000, TWO, READ, 0, 0, SKIP, FLOW_JUMP},               // cpse
    {0xfc00, 0x1400, TWO, READ, 0, SUM, 0, FLOW_NEXT},                // cp
    {0xfc00, 0x1800, TWO, UPDATE, 0, SUM, 0, FLOW_NEXT},              // sub
    {0xfc00, 0x1c00, TWO, UPDATE, FLAG_C, SUM, 0, FLOW_NEXT},         // adc
    {0xf000, 0x2000, TWO, UPDATE, 0, LOGIC, 0, FLOW_NEXT},            // and, eor, or
    {0xf000, 0x3000, UPPER, READ, 0, SUM, 0, FLOW_NEXT},              // cpi
    {0xf000, 0x4000, UPPER, UPDATE, BORROW, SUM, 0, FLOW_NEXT},       // sbci
    {0xf000, 0x5000, UPPER, UPDATE, 0, SUM, 0, FLOW_NEXT},            // subi
    {0xe000, 0x6000, UPPER, UPDATE, 0, LOGIC, 0, FLOW_NEXT},          // ori, andi
    {0xd208, 0x8000, ONE, WRITE, Z, 0, LOAD, FLOW_NEXT},              // ldd Z+q
    {0xd208, 0x8008, ONE, WRITE, Y, 0, LOAD, FLOW_NEXT},              // ldd Y+q
    {0xd208, 0x8200, ONE, READ, Z, 0, STORE, FLOW_NEXT},              // std Z+q
    {0xd208, 0x8208, ONE, READ, Y, 0, STORE, FLOW_NEXT},              // std Y+q
    {0xfe0f, 0x9000, ONE, WRITE, 0, 0, LOAD, FLOW_NEXT},              // lds
    {0xfe0f, 0x9001, ONE, WRITE, Z, Z, LOAD, FLOW_NEXT},              // ld Z+
    {0xfe0f, 0x9002, ONE, WRITE, Z, Z, LOAD, FLOW_NEXT},              // ld -Z
    {0xfe0d, 0x9004, ONE, WRITE, Z, 0, LOAD, FLOW_NEXT},              // lpm Z, elpm Z
    {0xfe0d, 0x9005, ONE, WRITE, Z, Z, LOAD, FLOW_NEXT},              // lpm Z+, elpm Z+
    {0xfe0f, 0x9009, ONE, WRITE, Y, Y, LOAD, FLOW_NEXT},              // ld Y+
    {0xfe0f, 0x900a, ONE, WRITE, Y, Y, LOAD, FLOW_NEXT},              // ld -Y
    {0xfe0f, 0x900c, ONE, WRITE, X, 0, LOAD, FLOW_NEXT},              // ld X
    {0xfe0f, 0x900d, ONE, WRITE, X, X, LOAD, FLOW_NEXT},              // ld X+
    {0xfe0f, 0x900e, ONE, WRITE, X, X, LOAD, FLOW_NEXT},              // ld -X
    {0xfe0f, 0x9200, ONE, READ, 0, 0, STORE, FLOW_NEXT},              // sts
    {0xfe0f, 0x9201, ONE, READ, Z, Z, STORE, FLOW_NEXT},              // st Z+
    {0xfe0f, 0x9202, ONE, READ, Z, Z, STORE, FLOW_NEXT},              // st -Z
    {0xfe0c, 0x9204, ONE, UPDATE, Z, 0, LOAD | STORE, FLOW_NEXT},     // xch, las, lac, lat
    {0xfe0f, 0x9209, ONE, READ, Y, Y, STORE, FLOW_NEXT},              // st Y+
    {0xfe0f, 0x920a, ONE, READ, Y, Y, STORE, FLOW_NEXT},              // st -Y
    {0xfe0f, 0x920c, ONE, READ, X, 0, STORE, FLOW_NEXT},              // st X
    {0xfe0f, 0x920d, ONE, READ, X, X, STORE, FLOW_NEXT},              // st X+
    {0xfe0f, 0x920e, ONE, READ, X, X, STORE, FLOW_NEXT},              // st -X
    {0xfe0f, 0x9400, ONE, UPDATE, 0, SHIFT, 0, FLOW_NEXT},            // com
    {0xfe0f, 0x9401, ONE, UPDATE, 0, SUM, 0, FLOW_NEXT},              // neg
    {0xfe0f, 0x9402, ONE, UPDATE, 0, 0, 0, FLOW_NEXT},                // swap
    {0xfe0f, 0x9403, ONE, UPDATE, 0, LOGIC, 0, FLOW_NEXT},            // inc
    {0xfe0f, 0x9405, ONE, UPDATE, 0, SHIFT, 0, FLOW_NEXT},            // asr
    {0xfe0f, 0x9406, ONE, UPDATE, 0, SHIFT, 0, FLOW_NEXT},            // lsr
    {0xfe0f, 0x9407, ONE, UPDATE, FLAG_C, SHIFT, 0, FLOW_NEXT},       // ror
    {0xfe0f, 0x940a, ONE, UPDATE, 0, LOGIC, 0, FLOW_NEXT},            // dec
    {0xff7f, 0x9478, FLAG_NUMBER, WRITE, 0, 0, STORE, FLOW_NEXT},     // sei, cli
    {0xff0f, 0x9408, FLAG_NUMBER, WRITE, 0, 0, 0, FLOW_NEXT},         // bset, bclr
    {0xffef, 0x9409, NONE, 0, Z, 0, 0, FLOW_JUMP_INDIRECT},           // ijmp, eijmp
    {0xffef, 0x9509, NONE, 0, Z, 0, 0, FLOW_CALL_INDIRECT},           // icall, eicall
    {0xff0f, 0x940b, NONE, 0, 0xffff | FLAG_H, 0xffff, 0, FLOW_NEXT}, // des
    {0xffff, 0x9508, NONE, 0, 0, 0, 0, FLOW_RETURN},                  // ret
    {0xffff, 0x9518, NONE, 0, 0, 0, STORE, FLOW_RETURN},              // reti
    {0xffff, 0x9588, NONE, 0, 0, 0, STORE, FLOW_NEXT},                // sleep
    {0xffff, 0x9598, NONE, 0, 0, 0, STORE | STAYS, FLOW_NEXT},        // break
    {0xffff, 0x95a8, NONE, 0, 0, 0, STORE, FLOW_NEXT},                // wdr
    {0xffef, 0x95c8, NONE, 0, Z, R0, LOAD, FLOW_NEXT},                // lpm, elpm
    {0xffff, 0x95e8, NONE, 0, Z | R1_R0, 0, STORE, FLOW_NEXT},        // spm
    {0xffff, 0x95f8, NONE, 0, Z | R1_R0, Z, STORE, FLOW_NEXT},        // spm Z+
    {0xfe00, 0x9600, UPPER_PAIR, UPDATE, 0, SHIFT, 0, FLOW_NEXT},     // adiw, sbiw
    {0xfd00, 0x9800, NONE, 0, 0, 0, LOAD | STORE, FLOW_NEXT},         // cbi, sbi
    {0xfd00, 0x9900, NONE, 0, 0, 0, LOAD | SKIP, FLOW_JUMP},          // sbic, sbis
    {0xfc00, 0x9c00, TWO, READ, 0, PRODUCT, 0, FLOW_NEXT},            // mul
    {0xff00, 0x0200, UPPER_TWO, READ, 0, PRODUCT, 0, FLOW_NEXT},      // muls
    {0xff00, 0x0300, MIDDLE_TWO, READ, 0, PRODUCT, 0, FLOW_NEXT},     // mulsu, fmul*
    {0xf800, 0xb000, ONE, WRITE, 0, 0, LOAD, FLOW_NEXT},              // in
    {0xf800, 0xb800, ONE, READ, 0, 0, STORE, FLOW_NEXT},              // out
    {0xfe08, 0xf800, ONE, UPDATE, FLAG_T, 0, 0, FLOW_NEXT},           // bld
    {0xfe08, 0xfa00, ONE, READ, 0, FLAG_T, 0, FLOW_NEXT},             // bst
    {0xfc08, 0xfc00, ONE, READ, 0, 0, SKIP, FLOW_JUMP},               // sbrc, sbrs
    {0xffff, 0x0000, NONE, 0, 0, 0, 0, FLOW_NEXT},                    // nop
};

// These take the place of ldd and std with large displacements.
static const Encoding reduced_encodings[] = {
    {0xf800, 0xa000, UPPER, WRITE, 0, 0, LOAD, FLOW_NEXT}, // lds
    {0xf800, 0xa800, UPPER, READ, 0, 0, STORE, FLOW_NEXT}, // sts
};

static const Encoding *find_encoding(const Encoding *table, size_t count, uint16_t word) {
  for (size_t i = 0; i < count; i++)
    if ((word & table[i].mask) == table[i].bits) return &table[i];
  return NULL;
}

static Registers first_operand(Form form, uint16_t word) {
  switch (form) {
  case ONE:
  case TWO: return 1ULL << bits(word, 8, 4);
  case UPPER:
  case UPPER_TWO: return 1ULL << (16 + bits(word, 7, 4));
  case MIDDLE_TWO: return 1ULL << (16 + bits(word, 6, 4));
  case PAIRS: return 3ULL << 2 * bits(word, 7, 4);
  case UPPER_PAIR: return 3ULL << (24 + 2 * bits(word, 5, 4));
  case FLAG_NUMBER: return FLAG_C << bits(word, 6, 4);
  case FLAG_TESTED: return FLAG_C << bits(word, 2, 0);
  default: return 0;
  }
}

static Registers second_operand(Form form, uint16_t word) {
  switch (form) {
  case TWO: return 1ULL << (bits(word, 9, 9) << 4 | bits(word, 3, 0));
  case UPPER_TWO: return 1ULL << (16 + bits(word, 3, 0));
  case MIDDLE_TWO: return 1ULL << (16 + bits(word, 2, 0));
  case PAIRS: return 3ULL << 2 * bits(word, 3, 0);
  default: return 0;
  }
}

// sbc, sub and eor of a register with itself give a result that does not depend on it.
static bool cancels_itself(uint16_t word) {
  return (word & 0xec00) == 0x0800 || (word & 0xfc00) == 0x2400;
}

bool avr_decode_instruction(Bytes bytes, bool reduced_core, Insn *insn) {
  if (bytes.size < 2) return false;
  uint16_t word = load16(bytes.data);
  const Encoding *encoding =
      reduced_core ? find_encoding(reduced_encodings, COUNT_OF(reduced_encodings), word) : NULL;
  if (!encoding) encoding = find_encoding(encodings, COUNT_OF(encodings), word);
  uint32_t size = instruction_size(word);
  if (!encoding || size > (reduced_core ? 2 : bytes.size)) return false;

  Registers first = first_operand(encoding->form, word);
  Registers read = second_operand(encoding->form, word) | (encoding->use & READ ? first : 0);
  if (cancels_itself(word) && read == first) read = 0;
  *insn =
      (Insn){.size = size,
             .key = load_le(bytes.data, size),
             .reads = encoding->reads | read,
             .writes = encoding->writes | (encoding->use & WRITE ? first : 0),
             .effects = {.is_conditional = encoding->flags & TEST,
                         .loads = encoding->flags & LOAD,
                         .stores = encoding->flags & STORE,
                         .uses_stack = encoding->flags & STACK},
             .limits = {.is_glued = encoding->flags & GLUE, .is_unshared = encoding->flags & STAYS},
             .stack_change = is_pop(word) - is_push(word),
             .cost = (uint8_t)size,
             .near_cost = (uint8_t)size,
             .flow = encoding->flow,
             .link = LINK_STACK,
             .bytes = bytes.data};
  return true;
}

static uint8_t number_of(Registers operand) {
  return operand && !(operand & ALL_FLAGS) ? (uint8_t)__builtin_ctzll(operand) : NO_REGISTER;
}

AvrOperands avr_operands(uint16_t word) {
  static const uint16_t fields[FLAG_TESTED + 1] = {
      [ONE] = 0x01f0,        [TWO] = 0x03ff,   [UPPER] = 0x00f0,     [UPPER_TWO] = 0x00ff,
      [MIDDLE_TWO] = 0x0077, [PAIRS] = 0x00ff, [UPPER_PAIR] = 0x0030};
  const Encoding *encoding = find_encoding(encodings, COUNT_OF(encodings), word);
  Form form = encoding->form;
  uint8_t first = number_of(first_operand(form, word)),
          second = number_of(second_operand(form, word));
  bool reads = first != NO_REGISTER && !(cancels_itself(word) && first == second);
  return (AvrOperands){{first, second},
                       form == PAIRS || form == UPPER_PAIR ? 2 : 1,
                       {reads && encoding->use & READ, reads && second != NO_REGISTER},
                       first != NO_REGISTER && encoding->use & WRITE,
                       fields[form],
                       encoding->reads};
}

bool avr_set_operands(uint16_t *word, const AvrOperands *operands) {
  const Encoding *encoding = find_encoding(encodings, COUNT_OF(encodings), *word);
  unsigned first = operands->registers[0], second = operands->registers[1];
  unsigned halved = operands->width - 1U;
  unsigned code = (first >> halved) << 4 | (second >> halved & 15) | (second & 16) << 5;
  *word = (uint16_t)((*word & ~operands->fields) | (code & operands->fields));
  AvrOperands found = avr_operands(*word);
  // The result is undefined if a pointer that steps is also loaded or stored.
  return found.registers[0] == first && found.registers[1] == second &&
         !(encoding->reads & encoding->writes & register_bit(first));
}

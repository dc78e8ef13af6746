// The rows are grouped by their upper bits, so that a search looks at only a few. Within a group,
// the first match counts.
#include "arch/avr/isa/table.h"

#define LOGIC (FLAG_S | FLAG_V | FLAG_N | FLAG_Z)
#define SHIFT (LOGIC | FLAG_C)
#define SUM (SHIFT | FLAG_H)
#define BORROW (FLAG_C | FLAG_Z) // Z can only be cleared, so that wide comparisons work
#define R0 1ULL
#define R1_R0 3ULL
#define R15_TO_R0 0xffffULL
#define PRODUCT (R1_R0 | FLAG_C | FLAG_Z)

#define ROW(mask, bits, form, use, kind, detail, reads, writes)                                    \
  { mask, bits, FORM_##form, USE_##use, KIND_##kind, detail, reads, writes }
#define COMPUTE(mask, bits, form, use, op, reads, writes)                                          \
  ROW(mask, bits, form, use, COMPUTE, OPERATOR_##op, reads, writes)
// These read and write only what their kind implies.
#define ACCESS(mask, bits, use, kind, detail) ROW(mask, bits, ONE, use, kind, detail, 0, 0)
#define PLAIN(mask, bits, kind, detail) ROW(mask, bits, NONE, NONE, kind, detail, 0, 0)
// A row with no mask ends the group.
#define GROUP(...)                                                                                 \
  (const Encoding[]) {                                                                             \
    __VA_ARGS__, { 0 }                                                                             \
  }

enum { USE_NONE };

static const Encoding DISPLACED[] = {
    ACCESS(0xd208, 0x8000, WRITE, DISPLACED, REGISTER_Z), // ldd
    ACCESS(0xd208, 0x8008, WRITE, DISPLACED, REGISTER_Y),
    ACCESS(0xd208, 0x8200, READ, DISPLACED, REGISTER_Z), // std
    ACCESS(0xd208, 0x8208, READ, DISPLACED, REGISTER_Y),
    {0},
};

// On the reduced core, these take the place of ldd and std with large displacements.
static const Encoding SHORT_DIRECT[] = {
    ROW(0xf800, 0xa000, UPPER, WRITE, DIRECT, 0, 0, 0), // lds
    ROW(0xf800, 0xa800, UPPER, READ, DIRECT, 0, 0, 0),  // sts
    {0},
};

static const Encoding *const BY_TOP_FOUR_BITS[16] = {
    [0x0] = GROUP(COMPUTE(0xff00, 0x0100, PAIRS, WRITE, MOVE, 0, 0),                       // movw
                  COMPUTE(0xfc00, 0x0400, TWO, READ, SUBTRACT_WITH_BORROW, BORROW, SUM),   // cpc
                  COMPUTE(0xfc00, 0x0800, TWO, UPDATE, SUBTRACT_WITH_BORROW, BORROW, SUM), // sbc
                  COMPUTE(0xfc00, 0x0c00, TWO, UPDATE, ADD, 0, SUM),                       // add
                  COMPUTE(0xff00, 0x0200, UPPER_TWO, READ, UNKNOWN, 0, PRODUCT),           // muls
                  COMPUTE(0xff00, 0x0300, MIDDLE_TWO, READ, UNKNOWN, 0, PRODUCT),    // mulsu, fmul*
                  PLAIN(0xffff, 0x0000, EFFECT, EFFECT_NO_OPERATION)),               // nop
    [0x1] = GROUP(COMPUTE(0xfc00, 0x1c00, TWO, UPDATE, ADD_WITH_CARRY, FLAG_C, SUM), // adc
                  COMPUTE(0xfc00, 0x1400, TWO, READ, SUBTRACT, 0, SUM),              // cp
                  COMPUTE(0xfc00, 0x1800, TWO, UPDATE, SUBTRACT, 0, SUM),            // sub
                  ROW(0xfc00, 0x1000, TWO, READ, SKIP, CONDITION_EQUAL, 0, 0)),      // cpse
    [0x2] = GROUP(COMPUTE(0xfc00, 0x2c00, TWO, WRITE, MOVE, 0, 0),                   // mov
                  COMPUTE(0xfc00, 0x2000, TWO, UPDATE, AND, 0, LOGIC),               // and
                  COMPUTE(0xfc00, 0x2400, TWO, UPDATE, XOR, 0, LOGIC),               // eor
                  COMPUTE(0xfc00, 0x2800, TWO, UPDATE, OR, 0, LOGIC)),               // or
    [0x3] = GROUP(COMPUTE(0xf000, 0x3000, UPPER, READ, SUBTRACT, 0, SUM)),           // cpi
    [0x4] =
        GROUP(COMPUTE(0xf000, 0x4000, UPPER, UPDATE, SUBTRACT_WITH_BORROW, BORROW, SUM)), // sbci
    [0x5] = GROUP(COMPUTE(0xf000, 0x5000, UPPER, UPDATE, SUBTRACT, 0, SUM)),              // subi
    [0x6] = GROUP(COMPUTE(0xf000, 0x6000, UPPER, UPDATE, OR, 0, LOGIC)),                  // ori
    [0x7] = GROUP(COMPUTE(0xf000, 0x7000, UPPER, UPDATE, AND, 0, LOGIC)),                 // andi
    [0x8] = DISPLACED,
    [0xa] = DISPLACED,
    [0xb] = GROUP(ACCESS(0xf800, 0xb000, WRITE, PORT, 0),                        // in
                  ACCESS(0xf800, 0xb800, READ, PORT, 0)),                        // out
    [0xc] = GROUP(PLAIN(0xf000, 0xc000, RELATIVE, TRANSFER_JUMP)),               // rjmp
    [0xd] = GROUP(PLAIN(0xf000, 0xd000, RELATIVE, TRANSFER_CALL)),               // rcall
    [0xe] = GROUP(COMPUTE(0xf000, 0xe000, UPPER, WRITE, MOVE, 0, 0)),            // ldi
    [0xf] = GROUP(PLAIN(0xf800, 0xf000, BRANCH, 0),                              // brbs, brbc
                  ROW(0xfc08, 0xfc00, ONE, READ, SKIP, CONDITION_UNKNOWN, 0, 0), // sbrc, sbrs
                  COMPUTE(0xfe08, 0xf800, ONE, UPDATE, UNKNOWN, FLAG_T, 0),      // bld
                  COMPUTE(0xfe08, 0xfa00, ONE, READ, UNKNOWN, 0, FLAG_T)),       // bst
};

static const Encoding PORT_BITS[] = {
    PLAIN(0xfd00, 0x9800, PORT_BIT, ACCESS_UPDATE), // cbi, sbi
    PLAIN(0xfd00, 0x9900, PORT_BIT, ACCESS_LOAD),   // sbic, sbis
    {0},
};

static const Encoding MULTIPLY[] = {COMPUTE(0xfc00, 0x9c00, TWO, READ, UNKNOWN, 0, PRODUCT), {0}};

// For the words from 0x9000 to 0x9fff.
static const Encoding *const BY_NEXT_THREE_BITS[8] = {
    GROUP(ACCESS(0xfe0f, 0x900f, WRITE, STACK, 0),              // pop
          ACCESS(0xfe0f, 0x9000, WRITE, DIRECT, 0),             // lds
          ACCESS(0xfe0f, 0x900c, WRITE, POINTED, REGISTER_X),   // ld X
          ACCESS(0xfe0f, 0x900d, WRITE, INCREMENT, REGISTER_X), // ld X+
          ACCESS(0xfe0f, 0x9009, WRITE, INCREMENT, REGISTER_Y), // ld Y+
          ACCESS(0xfe0f, 0x9001, WRITE, INCREMENT, REGISTER_Z), // ld Z+
          ACCESS(0xfe0f, 0x900e, WRITE, DECREMENT, REGISTER_X), // ld -X
          ACCESS(0xfe0f, 0x900a, WRITE, DECREMENT, REGISTER_Y), // ld -Y
          ACCESS(0xfe0f, 0x9002, WRITE, DECREMENT, REGISTER_Z), // ld -Z
          ACCESS(0xfe0d, 0x9004, WRITE, PROGRAM, 0),            // lpm Z, elpm Z
          ACCESS(0xfe0d, 0x9005, WRITE, PROGRAM, 1)),           // lpm Z+, elpm Z+
    GROUP(ACCESS(0xfe0f, 0x920f, READ, STACK, 0),               // push
          ACCESS(0xfe0f, 0x9200, READ, DIRECT, 0),              // sts
          ACCESS(0xfe0f, 0x920c, READ, POINTED, REGISTER_X),    // st X
          ACCESS(0xfe0f, 0x920d, READ, INCREMENT, REGISTER_X),  // st X+
          ACCESS(0xfe0f, 0x9209, READ, INCREMENT, REGISTER_Y),  // st Y+
          ACCESS(0xfe0f, 0x9201, READ, INCREMENT, REGISTER_Z),  // st Z+
          ACCESS(0xfe0f, 0x920e, READ, DECREMENT, REGISTER_X),  // st -X
          ACCESS(0xfe0f, 0x920a, READ, DECREMENT, REGISTER_Y),  // st -Y
          ACCESS(0xfe0f, 0x9202, READ, DECREMENT, REGISTER_Z),  // st -Z
          ACCESS(0xfe0c, 0x9204, UPDATE, POINTED, REGISTER_Z)), // xch, las, lac, lat
    GROUP(PLAIN(0xfe0e, 0x940e, ABSOLUTE, TRANSFER_CALL),       // call
          PLAIN(0xfe0e, 0x940c, ABSOLUTE, TRANSFER_JUMP),       // jmp
          PLAIN(0xffff, 0x9508, RETURN, EFFECT_NONE),           // ret
          ROW(0xfe0f, 0x9407, ONE, UPDATE, STEP, OPERATOR_UNKNOWN, FLAG_C, SHIFT),       // ror
          ROW(0xfe0f, 0x9406, ONE, UPDATE, STEP, OPERATOR_SHIFT_RIGHT, 0, SHIFT),        // lsr
          ROW(0xfe0f, 0x9405, ONE, UPDATE, STEP, OPERATOR_SHIFT_RIGHT_SIGNED, 0, SHIFT), // asr
          ROW(0xfe0f, 0x9403, ONE, UPDATE, STEP, OPERATOR_ADD, 0, LOGIC),                // inc
          ROW(0xfe0f, 0x940a, ONE, UPDATE, STEP, OPERATOR_SUBTRACT, 0, LOGIC),           // dec
          COMPUTE(0xfe0f, 0x9400, ONE, UPDATE, NOT, 0, SHIFT),                           // com
          ROW(0xfe0f, 0x9401, ONE, UPDATE, NEGATE, 0, 0, SUM),                           // neg
          ROW(0xfe0f, 0x9402, ONE, UPDATE, SWAP, 0, 0, 0),                               // swap
          PLAIN(0xff0f, 0x9408, SET_FLAG, 0),                                     // bset, bclr
          ROW(0xffef, 0x9409, NONE, NONE, INDIRECT, TRANSFER_JUMP, POINTER_Z, 0), // ijmp, eijmp
          ROW(0xffef, 0x9509, NONE, NONE, INDIRECT, TRANSFER_CALL, POINTER_Z, 0), // icall, eicall
          PLAIN(0xffff, 0x9518, RETURN, EFFECT_SYSTEM),                           // reti
          PLAIN(0xffff, 0x9588, EFFECT, EFFECT_SYSTEM),                           // sleep
          PLAIN(0xffff, 0x95a8, EFFECT, EFFECT_SYSTEM),                           // wdr
          PLAIN(0xffff, 0x9598, BREAK, 0),                                        // break
          ROW(0xffef, 0x95c8, NONE, WRITE, PROGRAM, 0, 0, R0),                    // lpm, elpm
          ROW(0xffff, 0x95e8, NONE, READ, PROGRAM, 0, R1_R0, 0),                  // spm
          ROW(0xffff, 0x95f8, NONE, READ, PROGRAM, 2, R1_R0, 0),                  // spm Z+
          COMPUTE(0xff0f, 0x940b, NONE, NONE, UNKNOWN, R15_TO_R0 | FLAG_H, R15_TO_R0)), // des
    GROUP(COMPUTE(0xff00, 0x9600, UPPER_PAIR, UPDATE, ADD, 0, SHIFT),                   // adiw
          COMPUTE(0xff00, 0x9700, UPPER_PAIR, UPDATE, SUBTRACT, 0, SHIFT)),             // sbiw
    PORT_BITS,
    PORT_BITS,
    MULTIPLY,
    MULTIPLY,
};

const Encoding *avr_find_encoding(AvrCore core, uint16_t word) {
  const Encoding *row =
      word >> 12 == 9 ? BY_NEXT_THREE_BITS[bits(word, 11, 9)] : BY_TOP_FOUR_BITS[word >> 12];
  if (core == CORE_REDUCED && instruction_size(word) > 2) return NULL;
  if (core == CORE_REDUCED && word >> 12 == 0xa) row = SHORT_DIRECT;
  while ((word & row->mask) != row->bits) row++;
  return row->mask ? row : NULL;
}

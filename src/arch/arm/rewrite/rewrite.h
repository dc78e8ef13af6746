// What the files that rewrite Thumb code share.
//
// Few Thumb branches and no literal loads have relocations, and some have no longer form to fall
// back on. So rewriting keeps one rule: no stretch between two labels takes more bytes than it
// did. Only the padding before literals can grow, and code that has no room for that is left alone.
//
// A literal load is treated as "put this value in that register". Its reference is the literal's
// own, and which copy of the literal it reads is settled during layout.
#pragma once

#include "arch/arm/isa/decode.h"
#include "arch/arm/link/unwind.h"
#include "code/rewriter.h"

#define REGISTER_LR thumb_register(THUMB_LR)

enum { SHORT_JUMP_REACH = 2040, SHORT_BRANCH_REACH = 248 };

typedef enum Kind {
  KIND_PLAIN,
  KIND_BRANCH,   // b, b<cond>, cbz
  KIND_CALL,     // bl
  KIND_FAR_JUMP, // a bl within its function, for want of b.w
  KIND_LOAD,     // of a Literal, or the adr before an ldrd of one
  KIND_NEARBY,   // any other load or adr that counts from the PC
  KIND_NARROWED, // its index is a 16-bit instruction that does the same
  KIND_LITERAL,
  KIND_TABLE,      // of distances
  KIND_CASE_LABEL, // a word in a table of addresses
  KIND_BLOB,       // data whose purpose and extent are unknown
} Kind;

// Insn.operand holds a kind, these marks, and an index into the literals or the tables.
enum {
  KIND_MASK = 0xf,
  MARK_STAYS = 0x80, // it keeps its registers and its place
  MARK_LANDING_PAD = 0x100,
  MARK_IN_IT = 0x10,
  MARK_TIGHT = 0x20,
  MARK_TARGETED = 0x40,
  INDEX_SHIFT = 9
};

static inline Kind insn_kind(const Insn *insn) { return (Kind)(insn->operand & KIND_MASK); }
static inline uint32_t insn_index(const Insn *insn) { return insn->operand >> INDEX_SHIFT; }

// The operand of padding is its alignment instead.
static inline bool insn_kind_is(const Insn *insn, Kind kind) {
  return insn->flow != FLOW_PADDING && insn_kind(insn) == kind;
}

static inline void insn_set_kind(Insn *insn, Kind kind, size_t index) {
  insn->operand = (insn->operand & ((1 << INDEX_SHIFT) - 1) & ~KIND_MASK) | kind |
                  (uint32_t)index << INDEX_SHIFT;
}

// Of an input instruction; the scan has checked that it is whole.
static inline Thumb insn_decode(const Insn *insn) {
  return thumb_decode((Bytes){insn->bytes, 4}, insn->operand & MARK_IN_IT);
}

typedef struct Literal {
  const Code *code;
  uint32_t offset, size;
  const uint8_t *bytes;
  Reloc reloc;       // no symbol for a constant
  uint32_t contents; // equal for equal bytes, apart from an addend
  uint32_t users;
  Edit *edit; // during layout; the edit before it is its padding
} Literal;

// The cases of tbb, tbh or their stand-ins on ARMv6-M, in halfwords.
typedef struct CaseTable {
  uint8_t width;
  uint8_t origin; // what they count from, in bytes after the table's start
  bool is_signed;
  VEC(uint32_t) targets;
} CaseTable;

typedef enum SiteKind { SITE_BRANCH, SITE_LOAD, SITE_LITERAL, SITE_TABLE } SiteKind;

// What an edit's operand is the index of.
typedef struct Site {
  SiteKind kind;
  uint32_t code;
  uint16_t short_form; // of a branch, whose `code` is its long form
  uint8_t smallest, largest;
  bool is_pair;            // unless it is short, the opposite branch skips a jump
  bool may_vanish;         // if its target comes next
  bool may_relay;          // it stays within its function
  bool goal_ignores_flags; // so a branch there is no part of a relay
  uint8_t relayed_size;    // at which it goes to `relay`, or zero
  uint64_t relay;
  Literal *literal;
  const CaseTable *table;
} Site;

typedef struct Rewriting {
  Program *program;
  VEC(Literal *) literals;
  VEC(CaseTable *) tables;
  VEC(const UnwindEntry *) unwind_classes; // by Insn.unwind_class less one
  Map numbers;                             // see arm_number_for
  Map class_numbers;
  _Atomic uint64_t *shapes; // see operands.c
  unsigned shape_bits;
  VEC(Site) sites;
  struct Pools *pools;
  struct Relays *relays;
  Map tails; // for --verify: bodies by address
} Rewriting;

static inline Rewriting *arm_rewriting(const Program *program) {
  return arm_state(program->link)->rewriting;
}

// What a section's scan has found so far.
typedef struct Claim Claim;
typedef struct Scan {
  Program *program; // NULL at first, when it may run on any thread
  Link *link;
  Arena *arena;
  Code *code;
  const Section *section;
  VEC(uint32_t) bounds; // where functions start and end
  VEC(Claim) claims;
  size_t *last_reloc; // see section_next_reloc
} Scan;

// An instruction's claim on data.
struct Claim {
  uint32_t offset, size; // no size for a table or an address
  size_t user;
  Kind kind;
  CaseTable *table;
};

// scan.c
const char *arm_scan_code(const Program *program, Arena *arena, Code *code);
const char *arm_scan_rest(Program *program, Code *code);
bool scan_in_one_function(const Scan *scan, uint32_t a, uint32_t b);
// The next bound after this offset, or the section's end.
uint32_t scan_next_bound(const Scan *scan, uint32_t offset);
// The one relocation in the range that changes bytes. False if there are more, or it starts later.
bool scan_reloc_in(const Scan *scan, uint32_t offset, uint32_t size, const Reloc **found);
// Whether a relocation of this type gives the same wherever it lies.
bool arm_is_movable(const Link *link, uint32_t type);

// scan_data.c. Splits the data into what the instructions claim.
const char *scan_data(Scan *scan);
// The same small number for the same bytes, which must stay where they are.
uint32_t arm_number_for(Program *program, const void *bytes, size_t size);

// scan_flow.c. Checks targets and their reach, and finds padding.
const char *arm_scan_flow(Arena *scratch, Code *code);

// operation.c
const Reloc *arm_describe_insn(const Program *program, const Insn *insn, Operation *operation);

// inspect.c
const char *scan_unwinding(Scan *scan);
// How a shared body unwinds. NULL if it makes no call, and so is never on the stack.
const UnwindEntry *arm_body_entry(const Program *program, const Code *body);
Borders arm_borders_of(const Program *program, const Code *code);
void arm_inspect(Program *program);
uint64_t arm_unwind_identity(Program *program, const Section *section);

// hazards.c
void arm_check_addresses(const Program *program);
void arm_find_own_hazards(Code *code); // on any thread

// narrow.c
bool arm_narrow(Program *program); // whether it found any
// A 16-bit instruction that does the same as this 32-bit one, but may also set flags other than
// those that are `live`. Or zero.
uint32_t thumb_narrow_unless(uint32_t code, Registers live);

// operands.c
bool arm_get_operands(const Program *program, const Insn *insn, Operands *operands);
void arm_set_operands(const Program *program, Arena *arena, Insn *insn, const uint8_t registers[3]);
void arm_prepare_operands(Program *program);
void arm_limit_renaming(Function *function);

// emit.c
void arm_emit(Program *program, Code *code);

// branches.c
uint32_t arm_size_branch(const Fixup *fixup, const Edit *edit, const Site *site, uint32_t at_least);
void arm_write_branch(Fixup fixup, const Site *site, uint32_t size);

// read_back.c
bool arm_read_transfer(const Program *program, ImageView view, Readback *found);
bool arm_read_back(const Program *program, const Section *section, const Insn *original,
                   ImageView view, Readback *found);

// sites.c
// Whether the load at `from`, whose encoding is `code`, reaches `to` with `margin` to spare.
bool thumb_load_reaches(uint32_t code, uint64_t from, uint64_t to, int32_t margin);
uint32_t thumb_load_with_offset(uint32_t code, int32_t offset);

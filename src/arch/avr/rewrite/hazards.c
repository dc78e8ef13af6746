// Finds the code that a call or a jump would break even though every register is right.
//
// Hardware guards the EEPROM, the watchdog, the clock, self-programming and more with a first write
// that unlocks and a second that has to follow within four cycles. Their addresses differ from
// device to device, so any two accesses that could be such a pair stay together.
#include "arch/avr/rewrite/values.h"
#include "base/text.h"
#include "code/computed_jumps.h"
#include "code/fetching.h"

enum {
  UNLOCK_WINDOW = 4,   // instructions, each of which takes at least a cycle
  SMALL_FUNCTION = 16, // instructions
  FRAME_SETUP = 8,     // instructions from reading the stack pointer to writing it
};

static bool is_spm(uint16_t word) { return (word & 0xffef) == 0x95e8; }
static bool is_lpm(uint16_t word) { return (word & 0xfe0c) == 0x9004 || (word & 0xffef) == 0x95c8; }

static bool stores(const Insn *insn) {
  uint16_t word = insn_word(insn);
  return insn->effects.stores && insn->flow == FLOW_NEXT && !is_push(word) && !is_rcall(word) &&
         (word & 0xfe00) != 0x9400;
}

// The pointer and displacement of a store that leaves its pointer as it is, or zero.
static uint16_t fixed_pointer(const Insn *insn) {
  uint16_t word = insn_word(insn);
  return (word & 0xd200) == 0x8200 || (word & 0xfe0f) == 0x920c ? word & 0xfe0f : 0;
}

static bool may_complete(const Link *link, const Insn *unlock, const Insn *insn) {
  uint16_t word = insn_word(insn);
  if (is_spm(word) || word == OP_SLEEP) return true;
  if (insn_port(link, unlock) != PORT_NONE)
    return stores(insn) || is_lpm(word) || insn_port(link, insn) != PORT_NONE;
  return fixed_pointer(unlock) && stores(insn) &&
         (fixed_pointer(insn) == fixed_pointer(unlock) || insn_port(link, insn) != PORT_NONE);
}

static Insn *next_of(Insn *insn) {
  const InsnList *insns = &insn->function->code->insns;
  return insn_continues(insn) && insn + 1 < insns->items + insns->count ? insn + 1 : NULL;
}

// Protects every path of at most `left` instructions after `insn` that completes the sequence.
// Returns whether there is one. A path that runs straight on may still move as a whole.
static bool protect_window(const Link *link, const Insn *unlock, Insn *insn, int left,
                           bool has_jumped) {
  bool goes_on = false, jumps = false;
  Insn *next = next_of(insn), *target = is_skip(insn_word(insn)) ? NULL : insn->target;
  if (left && next && !insn_is_call(insn))
    goes_on = protect_window(link, unlock, next, left - !is_skip(insn_word(insn)), has_jumped);
  if (left && target) jumps = protect_window(link, unlock, target, left - 1, true);
  if (goes_on) insn->limits.is_glued = true;
  bool on_path = goes_on || jumps || (left < UNLOCK_WINDOW && may_complete(link, unlock, insn));
  if (on_path && (has_jumped || jumps)) insn->limits.is_unshared = true;
  return on_path;
}

static bool names_stack_pointer(const Link *link, const Insn *insn) {
  int32_t port = insn_port(link, insn);
  return (port == PORT_SPL || port == PORT_SPH) && insn_loads_or_stores(insn);
}

// A call between the two halves of a write would push to a wild address. Debuggers recognise the
// rest of a frame's set-up by its instructions.
static void protect_frame_setup(const Link *link, Function *function, Insn *first) {
  for (Insn *insn = first + 1; insn < function->last && insn <= first + FRAME_SETUP; insn++)
    if (names_stack_pointer(link, insn) && insn->effects.stores)
      for (Insn *at = first; at < insn; at++) at->limits.is_glued = at->effects.uses_stack = true;
}

// Start-up code and task switches may have no stack to call with.
static bool loads_stack_pointer(const Link *link, const Function *function) {
  FOR_EACH_INSN (insn, function)
    if (names_stack_pointer(link, insn)) return insn->effects.stores;
  return false;
}

// Unoptimised code reaches a port through a pointer that it has just loaded.
static bool points_at_stack_pointer(const Link *link, const Function *function) {
  uint8_t address = PORT_SPL + (avr_has(link, AVR_XMEGA) || avr_has(link, AVR_REDUCED) ? 0 : 32);
  Registers pointing = 0; // they hold the low byte of its address
  FOR_EACH_INSN (insn, function) {
    uint16_t word = insn_word(insn);
    Operation access = {0};
    if (pointing) avr_operation_of(link, insn, &access);
    if (access.memory.base.kind == SOURCE_REGISTER && access.memory.space == SPACE_DATA &&
        pointing & register_bit(access.memory.base.number))
      return true;
    bool points = (word & 0xf000) == OP_LDI
                      ? !insn->ref.symbol && (uint8_t)(immediate_of(word) - address) < 2
                      : is_move(word) && pointing & insn->reads & -insn->reads;
    pointing = insn_is_call(insn) ? pointing & ~(POINTER_X | POINTER_Z) : pointing & ~insn->writes;
    if (points) pointing |= insn->writes & -insn->writes;
  }
  return false;
}

static const Reloc *address_in(const Insn *insn) {
  return insn->flow == FLOW_NEXT && insn->ref.symbol ? &insn->ref : NULL;
}

static bool only_copies(const Insn *insn) { return is_move(insn_word(insn)); }

// Such a callee may find its arguments after the call.
static bool pops_return_address(const Insn *callee) {
  int32_t depth = 0;
  for (const Insn *insn = callee; insn < callee->function->last; insn++) {
    if ((depth += insn->stack_change) > 0) return true;
    if (insn->flow != FLOW_NEXT || (insn->effects.uses_stack && !insn->stack_change)) break;
  }
  return false;
}

// mov or cp of a register with itself.
static bool does_nothing(uint16_t word) {
  return ((word & 0xfc00) == 0x2c00 || (word & 0xfc00) == 0x1400) && names_one_register(word);
}

static bool is_delay(const Insn *insn) {
  return insn->key == OP_NOP || does_nothing(insn_word(insn)) ||
         (insn->key == OP_RJMP && insn->target == insn + 1);
}

// sbiw, dec, subi and sbci.
static bool only_counts(uint16_t word) {
  return (word & 0xff00) == 0x9700 || (word & 0xfe0f) == 0x940a || (word & 0xe000) == 0x4000;
}

static bool closes_delay_loop(const Insn *branch) {
  const Insn *insn = branch->target;
  if (!is_branch(insn_word(branch)) || !insn || insn->function != branch->function ||
      insn >= branch)
    return false;
  while (insn < branch && only_counts(insn_word(insn))) insn++;
  return insn == branch;
}

static bool counts_cycles(const Function *function) {
  FOR_EACH_INSN (insn, function)
    if (is_delay(insn) || closes_delay_loop(insn)) return true;
  return false;
}

// A small callee, such as one that samples a pin, is probably part of the count.
static void freeze_timed(Function *function) {
  function_freeze(function, "it counts cycles");
  FOR_EACH_INSN (insn, function) {
    Function *callee = insn->flow == FLOW_CALL && insn->target ? insn->target->function : NULL;
    if (callee && callee->last - callee->first <= SMALL_FUNCTION)
      function_freeze(callee, "code that counts cycles calls it");
  }
}

static void inspect_function(const Program *program, Function *function) {
  const Link *link = program->link;
  if (counts_cycles(function)) freeze_timed(function);
  if (loads_stack_pointer(link, function) || points_at_stack_pointer(link, function))
    function_freeze(function, "it sets up a stack");
  FOR_EACH_INSN (insn, function) {
    if (stores(insn)) protect_window(link, insn, insn, UNLOCK_WINDOW, false);
    if (insn->key == OP_SEI) insn->limits.is_glued = true; // the next runs before any interrupt
    if (names_stack_pointer(link, insn)) protect_frame_setup(link, function, insn);
    if (insn->flow == FLOW_JUMP_INDIRECT || insn->flow == FLOW_CALL_INDIRECT)
      freeze_if_computed(program, insn, POINTER_Z, (Tracer){address_in, only_copies});
    if (insn->flow != FLOW_CALL || !insn->target || !pops_return_address(insn->target)) continue;
    if (text_equal(insn->ref.symbol->name, "setjmp")) insn->limits.is_unshared = true;
    else function_freeze(function, "a callee uses its return address");
  }
}

// An interrupt handler pops RAMPZ and the like.
static bool restores_port(const Insn *insn) {
  return (insn->key & 0xf800) == OP_OUT && insn > insn->function->first &&
         is_pop(insn_word(insn - 1));
}

// GDB finds a frame's size from the pushes that start its function, and a tail has none. So only
// an epilogue, in which GDB is lost anyway, may move to a tail.
static void mark_frame(const Link *link, Function *function) {
  bool in_epilogue = false;
  for (Insn *insn = function->last; insn-- > function->first;) {
    function->has_scanned_frame |= insn->effects.uses_stack || insn->effects.is_key_only;
    if (insn->flow != FLOW_NEXT) in_epilogue = !insn_continues(insn);
    else
      in_epilogue &= insn->effects.uses_stack || insn_port(link, insn) == PORT_SREG ||
                     insn->key == OP_CLI || restores_port(insn);
    if (in_epilogue) insn->place.in_epilogue = true;
  }
}

// libgcc's helpers jump to a case of the function that jumped to them, or make an ordinary call.
static void narrow_helper(Function *function) {
  const char *name = function->symbol ? function->symbol->name : "";
  if (!starts_with(name, "__tablejump") && !text_equal(name, AVR_SAVES_ROUTINE)) return;
  if (function->last[-1].flow == FLOW_JUMP_INDIRECT) function->last[-1].reads = POINTER_Z;
}

// Only a plain use at its start counts: avr-libc has paths that seem to read X, but never run.
static bool takes_pointer_in_x(const Function *function) {
  for (const Insn *insn = function->first;
       insn < function->last && insn_continues(insn) && !insn_is_call(insn); insn++) {
    if ((insn->reads & POINTER_X) == POINTER_X) return true;
    if (insn->writes & POINTER_X) break;
  }
  return false;
}

void avr_find_hazards(Program *program) {
  FOR_EACH_CALLER (Function *function, program->functions, fetch_callees) {
    inspect_function(program, function);
    mark_frame(program->link, function);
    narrow_helper(function);
    if (function->address_taken && takes_pointer_in_x(function))
      program->private_arguments |= POINTER_X;
  }
}

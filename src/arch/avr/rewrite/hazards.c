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

static const Reloc *address_in(const Insn *insn) {
  return insn->flow == FLOW_NEXT && insn->ref.symbol ? &insn->ref : NULL;
}

static bool only_copies(const Insn *insn) { return is_move(insn_word(insn)); }

static void inspect_function(const Program *program, Function *function) {
  FOR_EACH_INSN (insn, function) {
    if (insn->flow == FLOW_JUMP_INDIRECT || insn->flow == FLOW_CALL_INDIRECT)
      freeze_if_computed(program, insn, POINTER_Z, (Tracer){address_in, only_copies});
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

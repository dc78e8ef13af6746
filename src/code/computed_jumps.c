#include "code/computed_jumps.h"

#include "code/rewriter.h"

enum { LOOK_BACK = 24 };

bool freeze_if_computed(const Program *program, const Insn *jump, Registers target, Tracer tracer) {
  bool is_computed = false;
  for (const Insn *insn = jump;
       target && insn > jump->function->first && jump - insn < LOOK_BACK;) {
    if (!((--insn)->writes & target)) continue;
    const Reloc *address = tracer.address_in(insn);
    Registers sources = insn->flow == FLOW_NEXT && !insn->effects.loads
                            ? insn->reads & ~program->rewriter->flags
                            : 0;
    target = (target & ~insn->writes) | sources;
    is_computed |= sources && !tracer.only_copies(insn);
    Code *code = address && is_computed ? code_of(program, address->symbol->section) : NULL;
    if (code) code_freeze(code, "the program computes with its address");
  }
  return is_computed;
}

// Finds every way into each function other than its own branches, and what that rules out.
#include "analysis/analysis.h"
#include "base/text.h"

typedef enum Referrer { FROM_DATA, FROM_OWN_TABLE, FROM_INSTRUCTION, FROM_UNDECODED } Referrer;

// On RISC-V, `function + 8` stays eight bytes after `function` whatever is edited there.
static void check_addend(Program *program, Code *code, const Reloc *ref) {
  if (!ref->addend || ref->symbol->type == STT_SECTION ||
      program->link->target->addends_follow_edits)
    return;
  code_freeze(code, "referred to by a distance from a symbol");
}

static bool is_label(const Symbol *symbol) {
  return symbol->type == STT_SECTION || is_temporary_name(symbol->name);
}

// A name for the end of some code lets the program copy it, or take its checksum.
static void check_end_marker(Code *code, const Reloc *ref) {
  if (ref->symbol->type != STT_NOTYPE || is_label(ref->symbol)) return;
  const Insn *last = code_insn_at(code, reloc_offset(ref) - 1);
  const Symbol *name = last ? last->function->symbol : NULL;
  if (!name || name->value + name->size != reloc_offset(ref)) return;
  FOR_EACH_REF (Function *function, code->functions)
    if (function->start < reloc_offset(ref))
      function_freeze(function, "the program may read it as data");
}

static void note_address(Program *program, const Reloc *ref, Referrer referrer) {
  if (!ref->symbol || !ref->symbol->section) return;
  const Section *section = ref->symbol->section;
  if (!section->size && section_is_code(section)) program->leads_on[section->id] = true;
  Code *code = code_of(program, section);
  if (!code) return;
  check_addend(program, code, ref);
  check_end_marker(code, ref);
  Insn *insn = referenced_insn(program, ref);
  if (insn && insn->flow == FLOW_DATA && is_label(ref->symbol)) return;
  if (!insn || insn == insn->function->first || !is_label(ref->symbol)) code->address_taken = true;
  if (!insn || insn->flow == FLOW_DATA) return;
  Function *function = insn->function;
  insn->place.is_boundary = true;
  function->address_taken = true;
  function->has_unseen_callers |= referrer == FROM_UNDECODED;
  if (reloc_offset(ref) - insn->offset > program->link->target->has_thumb_bit) {
    function_freeze(function, "referred to inside an instruction");
    function->has_unseen_callers = true;
  }
  if (insn == function->first && !is_label(ref->symbol)) return;
  insn->place.is_entered = true;
  // Code may add to such an address, and a named label may be compared with a faulting pc.
  if (insn != function->first &&
      (referrer == FROM_INSTRUCTION || referrer == FROM_OWN_TABLE || !is_label(ref->symbol)))
    function_freeze(function, "the address of a label is taken");
  function->has_loose_labels |= insn != function->first && function->frozen;
}

static void note_transfer(Program *program, const Insn *insn) {
  Code *code = insn->ref.addend ? code_of(program, insn->ref.symbol->section) : NULL;
  if (code) check_addend(program, code, &insn->ref);
  if (!insn->target) note_address(program, &insn->ref, FROM_UNDECODED);
}

static void scan_code(Program *program, const Code *code) {
  const Section *section = code->section;
  FOR_EACH_IN_CODE (const Insn *insn, code) {
    if (insn->flow == FLOW_DATA) {
      for (size_t i = section_first_reloc(section, insn->offset);
           i < section->relocs.count && section->relocs.items[i].offset - insn->offset < insn->size;
           i++)
        note_address(program, &section->relocs.items[i], FROM_DATA);
    } else if (is_local_jump(insn) && insn->ref.symbol == code->self) {
      continue;
    } else if (insn->flow == FLOW_JUMP || insn->flow == FLOW_CALL) {
      note_transfer(program, insn);
      // A table of jumps, such as the vectors, gives out its targets' addresses in effect.
      if (section->keep && insn->target && insn->target->function->code != code)
        insn->target->function->code->address_taken = true;
    } else if (insn->ref.symbol && !insn->effects.is_key_only) {
      note_address(program, &insn->ref, FROM_INSTRUCTION);
    }
  }
}

// Unwinding from a call needs the caller's own entry in .eh_frame.
static void note_unwind_table(Program *program, const Section *table) {
  FOR_EACH_REF (const Reloc *reloc, table->relocs) {
    Code *code = code_of(program, reloc->symbol->section);
    if (!code || !code->insns.count || code->insns.items[0].unwind_class == EH_FRAME_CLASS)
      continue;
    FOR_EACH_IN_CODE (Insn *insn, code) insn->unwind_class = EH_FRAME_CLASS;
  }
}

static void note_symbol(Program *program, Symbol *symbol) {
  Reloc ref = {.symbol = symbol};
  note_address(program, &ref, FROM_DATA);
  Insn *insn = referenced_insn(program, &ref);
  if (insn && symbol->script_used)
    function_freeze(insn->function, "a script computes with its address");
}

// Padding may come before the first function.
static void note_start(Code *code, bool is_run_into) {
  code->address_taken = true;
  FOR_EACH_REF (Function *function, code->functions) {
    function->is_pinned = true;
    function->has_unseen_callers |= is_run_into;
    if (function->first->flow != FLOW_PADDING || function->symbol) return;
  }
}

// Code is also reached by running into it, and through an address that the script gives out.
static void note_neighbours(Program *program, const OutputSection *output) {
  bool is_run_into = false, is_named = true;
  FOR_EACH (const Item *item, output->items) {
    is_named |= item->symbol && item->symbol->marked;
    FOR_EACH_PLACED (const Section *section, program, item) {
      Code *code = code_of(program, section);
      if (code && (is_run_into || is_named)) note_start(code, is_run_into);
      is_named &= !section->size;
      if (section->size) is_run_into = code && code->falls_through;
      else is_run_into |= program->leads_on[section->id];
    }
  }
}

// Compilers put a switch's table with their other data. A table in a section of the program's own
// choosing may list the instructions that are expected to fault, or to be patched.
static Referrer referrer_of(const Section *section) {
  static const char *const usual[] = {".rodata",  ".srodata",        ".data", ".sdata",
                                      ".progmem", ".jumptables.gcc", ".ARM.", ".gcc_except_table"};
  for (size_t i = 0; i < COUNT_OF(usual); i++)
    if (starts_with(section->name, usual[i])) return FROM_DATA;
  return FROM_OWN_TABLE;
}

// Its flags cannot say that a case is also an entry from another function.
static void note_arrival(const Exit *exit) {
  exit->target->place.is_boundary = true;
  if (exit->target == exit->callee->first) return;
  exit->callee->is_called_within |= exit->is_call;
  exit->callee->has_loose_labels |= exit->target->place.is_entered;
  if (exit->target->place.is_entered)
    function_freeze(exit->callee, "other code enters one of its cases");
}

static void note_cases(void *context, Function *function, Worker *worker) {
  (void)context, (void)worker;
  FOR_EACH_INSN (insn, function) function->has_cases |= insn->place.is_entered;
}

void find_entries(Program *program) {
  Link *link = program->link;
  program->leads_on = NEW_ARRAY(link->arena, bool, link->sections.count);
  FOR_EACH_SECTION (const Section *section, link->sections) {
    const Code *code = code_of(program, section);
    if (section->live && section->passive && section_is_allocated(section))
      note_unwind_table(program, section);
    if (!uses_what_it_names(section)) continue;
    if (code_is_decoded(code)) {
      scan_code(program, code);
      continue;
    }
    Referrer referrer = code ? FROM_UNDECODED : referrer_of(section);
    FOR_EACH_REF (const Reloc *reloc, section->relocs)
      note_address(program, reloc,
                   program->rewriter->only_transfers(reloc->type) ? FROM_UNDECODED : referrer);
  }
  FOR_EACH (Symbol *root, link->roots) note_symbol(program, root);
  FOR_EACH (Symbol *symbol, link->globals)
    if (symbol->script_used) note_symbol(program, symbol);
  FOR_EACH_CALLER (const Function *function, program->functions, fetch_callees)
    FOR_EACH (Exit exit, function->exits)
      if (exit.target) note_arrival(&exit);
  FOR_EACH (const OutputSection *output, link->outputs) note_neighbours(program, output);
  each_function(program, NULL, note_cases, NULL);
}

// Decides which functions are left alone, and which loops keep their speed.
#include "analysis/reach.h"
#include "base/text.h"
#include "safety/safety.h"

static bool is_exempt_name(const Link *link, Arena *scratch, const char *name) {
  const char *readable = demangle(scratch, name);
  FOR_EACH (const char *glob, link->options.no_rewrite)
    if (glob_matches(glob, name) || (readable != name && glob_matches(glob, readable))) return true;
  return false;
}

static void freeze_exempt(const Link *link, Arena *scratch, const Code *code) {
  if (!link->options.no_rewrite.count) return;
  bool is_all_exempt = is_exempt(link, code->section);
  size_t next = 0;
  FOR_EACH_REF (Function *function, code->functions) {
    bool is_named = is_all_exempt;
    for (; next < code->symbols.count && code->symbols.items[next]->value < function->end; next++)
      is_named = is_named || is_exempt_name(link, scratch, code->symbols.items[next]->name);
    if (is_named) function_freeze(function, "--no-rewrite");
  }
}

// The fragments of .init, .fini and AVR's .initN run on into each other, some without a stack.
static bool is_fragment(const Section *section) {
  const char *rest = starts_with(section->name, ".init") || starts_with(section->name, ".fini")
                         ? section->name + strlen(".init")
                         : "x";
  return !*rest || *rest == '.' || (*rest >= '0' && *rest <= '9');
}

static const char *reason_to_freeze(const Program *program, Function *function) {
  const Section *section = function->code->section;
  if (section->keep || is_fragment(section) || is_c_identifier(section->name))
    return "the script keeps or bounds its section";
  bool is_only_jumped_to = function->first->place.is_boundary && !function->address_taken;
  if (!function->symbol && !(program->rewriter->rewrites_unnamed_code && is_only_jumped_to))
    return "no function symbol bounds it";
  if (has_unreached_code(function)) return "part of it is reached in an unknown way";
  return NULL;
}

// `.org` leaves only its fill behind, and what follows that has to keep its offset.
static bool has_fill_after_code(const Code *code) {
  enum { LEAST_FILL = 12 };
  uint32_t run = 0;
  bool follows_code = false;
  FOR_EACH_IN_CODE (const Insn *insn, code) {
    bool may_fill = insn->effects.may_be_fill;
    follows_code |= !may_fill;
    if (!may_fill) run = 0;
    for (uint32_t i = 0; may_fill && follows_code && i < insn->size; i++) {
      run = insn->bytes[i] == 0 || insn->bytes[i] == 0xff ? run + 1 : 0;
      uint32_t end = insn->offset + i + 1;
      if (run >= LEAST_FILL && section_first_reloc(code->section, end - LEAST_FILL) ==
                                   section_first_reloc(code->section, end))
        return true;
    }
  }
  return false;
}

// The assembler may work out `end - start` itself, so such a label counts even without a use.
static void freeze_before_end_labels(Arena *scratch, const Code *code) {
  const bool *is_end = NULL;
  uint64_t last_label = 0;
  FOR_EACH (const Symbol *label, code->symbols) {
    if (label->type != STT_NOTYPE || label->name[0] == '$' || label->value > code->input_size)
      continue;
    if (!is_end) is_end = code_find_ends(scratch, code);
    const Insn *next = is_end[label->value] ? code_insn_at(code, label->value) : NULL;
    if (is_end[label->value] && (!next || next->flow == FLOW_PADDING ||
                                 (next == next->function->first && next->function->symbol)))
      last_label = label->value;
  }
  FOR_EACH_REF (Function *function, code->functions)
    if (function->start < last_label)
      function_freeze(function, "a label marks the end of some of it");
}

static void freeze_in_code(void *context, Code *code, Worker *worker) {
  const Program *program = context;
  freeze_exempt(program->link, worker->arena, code);
  FOR_EACH_REF (Function *function, code->functions) {
    const char *reason = reason_to_freeze(program, function);
    if (reason) function_freeze(function, reason);
  }
  freeze_before_end_labels(worker->arena, code);
  if (has_fill_after_code(code)) code_freeze(code, "has fill that may place what follows");
}

void freeze_unproven(Program *program) {
  Arena scratch = {0};
  each_code(program, &scratch, freeze_in_code, program);
  arena_release(&scratch);
}

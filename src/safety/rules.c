// The table of safety rules.
//
// Some code counts on things that no register and no relocation shows: how many cycles it takes,
// how far apart its instructions lie, what follows a call. A pass that keeps every register right
// can still break it. Such code nearly always leaves evidence in the objects, though, and each row
// here says what one kind of evidence is and what it rules out.
//
// A rule is written once, for all architectures. It reads Insns, Operations and Values, and never
// an opcode. Where targets really differ, the target states a fact (code/facts.h) and the rule acts
// on it. A rule reports the narrowest range that is safe, and every candidate if it cannot tell
// which one is meant.
//
// The invariant is that rules only report. No rule changes the program or sees what another has
// restricted, so they run on threads in any order, and find_restrictions can be asked by code that
// is not going to rewrite anything. If several rules leave a function alone, the user is told the
// reason of the first.
//
// For example, `1: subs r2, #1; bne 1b` gives its function SIGN_LOOPS. The row "delay-loop" is
// therefore asked, finds that the loop only counts, and reports the function with KEEP_FUNCTIONS.
//
// A new rule needs a function that finds its evidence, a row here, a line in docs/size.md, and an
// entry in tests/rewrite/test_rules.py.
#include <assert.h>

#include "safety/rule.h"

static const Rule RULES[] = {
    // It counts on its return address or its stack: stack.c.
    {"own-address", "it reads its own address", KEEP_FUNCTIONS, .signs = SIGN_CALLS,
     .in_function = find_own_address_calls},
    {"subroutine", "it calls a part of itself", KEEP_FUNCTIONS, .signs = QUIRK_CALL_AS_JUMP,
     .in_function = find_subroutines},
    {"return-reader", "it returns to an address that it works out", KEEP_FUNCTIONS,
     .signs = SIGN_MAY_READ_RETURN, .in_function = find_return_readers},
    {"inline-arguments", "a callee uses its return address", KEEP_IN_PLACE,
     .stricter = KEEP_FUNCTIONS, .signs = SIGN_CALLS, .in_function = find_calls_of_return_readers},
    {"stack-switch", "it sets up a stack", KEEP_FUNCTIONS, .in_function = find_stack_switches},
    {"stackless", NULL, KEEP_IN_PLACE, .in_function = find_stackless},
    {"split-stack-write", NULL, KEEP_OFF_THE_STACK, .signs = SIGN_MAY_SET_STACK,
     .in_function = find_split_stack_writes},

    // It counts on its cycles: timing.c.
    {"delay-loop", "it has a delay loop", KEEP_FUNCTIONS, .signs = SIGN_LOOPS,
     .in_function = find_delay_loops},
    {"pause", "it pauses with no-ops", KEEP_FUNCTIONS, .signs = SIGN_MAY_PAUSE,
     .in_function = find_pauses},
    {"timed-callee", "code that counts cycles calls it", KEEP_FUNCTIONS, .signs = SIGN_CALLS,
     .in_function = find_timed_callees},
    {"unlock-window", NULL, KEEP_TOGETHER, .stricter = KEEP_IN_PLACE, .signs = SIGN_STORES,
     .in_function = find_unlock_windows},
    {"interrupt-delay", NULL, KEEP_TOGETHER, .signs = QUIRK_DELAYS_INTERRUPTS,
     .in_function = find_interrupt_delays},
};

enum { RULE_COUNT = COUNT_OF(RULES) };

typedef struct RuleSearch {
  Survey survey;
  FindingList findings[MAX_THREADS][RULE_COUNT];
} RuleSearch;

static void inspect_code(void *context, Code *code, Worker *worker) {
  RuleSearch *search = context;
  FindingList *findings = search->findings[worker->number];
  Inspection inspection = {&search->survey, search->survey.program, .arena = worker->arena};
  if (code->opaque) return;
  for (size_t row = 0; row < RULE_COUNT; row++) {
    if (!RULES[row].in_section) continue;
    inspection.rule = &RULES[row];
    inspection.findings = &findings[row];
    RULES[row].in_section(&inspection, code);
  }
  FOR_EACH_REF (Function *function, code->functions) {
    uint32_t signs = signs_of(&inspection, function);
    inspection.is_timed = false;
    for (size_t row = 0; row < RULE_COUNT; row++) {
      if (!RULES[row].in_function || (RULES[row].signs && !(RULES[row].signs & signs))) continue;
      inspection.rule = &RULES[row];
      inspection.findings = &findings[row];
      RULES[row].in_function(&inspection, function);
    }
  }
}

FindingList find_restrictions(const Program *program, Arena *arena) {
  Arena scratch = {0};
  RuleSearch *search = NEW(&scratch, RuleSearch);
  search->survey = survey_program(program, &scratch);
  each_code(program, &scratch, inspect_code, search);
  FindingList all = {0};
  for (size_t row = 0; row < RULE_COUNT; row++)
    for (size_t thread = 0; thread < MAX_THREADS; thread++)
      FOR_EACH (Finding finding, search->findings[thread][row]) {
        assert(finding.first->function->code == finding.last[-1].function->code);
        VEC_PUSH(arena, all, finding);
      }
  arena_release(&scratch);
  return all;
}

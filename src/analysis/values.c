// Finds what each register and stack slot holds before each instruction of a function.
//
// Safety rules, size passes and a bound on the stack all ask that question, each about different
// functions, and a table of answers for every instruction would be larger than the program. So
// nothing is stored. A user asks for one function, and is shown the answers as they go by.
// Functions that nobody asks about cost nothing. One function can be taken alone because values
// are relative to its inputs, and because clobbers.c has told what each call may change.
// summaries.c puts the functions together again.
//
// The method is abstract interpretation. A state is kept only at each label. The block from there
// is run on that state (machine.c), and the result is joined into the labels that it leads to,
// until no state changes. One more run then shows the instructions to the user.
//
// The invariant is that a label's state is true on every path that has been run to it. A state
// only ever loses knowledge and gains origins, and each value can do so only a few dozen times,
// so the work is linear in the function's size. In practice a block runs two or three times.
//
//       li   a1, 0         a1 = 0
//       la   a2, table     a2 = table
//   1:  lw   a0, 0(a2)     a0 = [table + ?]     at first [table], until the loop's edge is joined
//       addi a2, a2, 4     a2 = table + ?
//       bnez a0, 1b        a1 is still 0
//
// Control may also come in from other functions, at the first instruction or at another, and the
// inputs are then what the registers held at whichever way in was taken. Cases are reached from
// each computed jump, and landing pads from each call. Code that is reached in a way that cannot
// be seen starts with nothing known.
#include "analysis/values.h"

#include <assert.h>

// Neighbouring labels of a larger function share a state. That bounds the memory, and is still
// true, because a state is the join of all that lead to any of its labels.
enum { MAX_STATES = 2048 };

typedef struct LabelState {
  MachineState *state; // NULL until a path gets there
  bool is_pending;     // it has changed since its blocks were run
} LabelState;

typedef struct Solution {
  Machine machine;
  Arena scratch;
  uint32_t *label_numbers; // by instruction index, from 1; zero for what is no label
  VEC(const Insn *) labels;
  unsigned shift; // from a label's index to its state's
  LabelState *states, at_cases;
  bool has_pending;
  ValueVisitor *visit; // NULL until the states are final
  void *context;
} Solution;

const ValueAnalysis *values_open(Arena *arena, const Program *program) {
  const Rewriter *rewriter = program->rewriter;
  ValueAnalysis *analysis = NEW(arena, ValueAnalysis);
  *analysis = (ValueAnalysis){.program = program,
                              .facts = rewriter->facts(program->link),
                              .register_bits = (uint8_t)isa_register_bits(program),
                              .address_bits = (uint8_t)isa_address_bits(program)};
  // The general registers are numbered from zero, and the flags follow.
  analysis->cell_count = (uint8_t)__builtin_ctzll(rewriter->flags | 1ULL << 32);
  analysis->followed = (1ULL << analysis->cell_count) - 1;
  if (rewriter->isa.stack_pointer >= analysis->cell_count) {
    assert(analysis->cell_count + 2 == MAX_CELLS);
    analysis->followed |= 3ULL << rewriter->isa.stack_pointer;
    analysis->cell_count = MAX_CELLS;
  }
  analysis->effects = find_clobbers(arena, program, &analysis->facts);
  return analysis;
}

static uint32_t *label_number_of(const Solution *solution, const Insn *insn) {
  return &solution->label_numbers[insn - solution->machine.function->first];
}

// Compilers put unrelated code after a call that they know will not return.
static bool goes_on(const Solution *solution, const Insn *insn) {
  if (insn->flow != FLOW_CALL || !insn->target || insn->effects.is_conditional)
    return insn_continues(insn);
  return !solution->machine.analysis->effects[insn->target->function->index].never_returns;
}

static void find_labels(Solution *solution) {
  const Function *function = solution->machine.function;
  solution->label_numbers =
      NEW_ARRAY(&solution->scratch, uint32_t, function->last - function->first);
  bool is_run_into = false;
  FOR_EACH_INSN (insn, function) {
    if (is_local_jump(insn)) *label_number_of(solution, insn->target) = 1;
    if (insn->place.is_boundary || insn->place.is_entered || (!is_run_into && is_instruction(insn)))
      *label_number_of(solution, insn) = 1;
    if (insn->flow != FLOW_PADDING) is_run_into = goes_on(solution, insn);
  }
  FOR_EACH_INSN (insn, function) {
    if (!*label_number_of(solution, insn)) continue;
    VEC_PUSH(&solution->scratch, solution->labels, insn);
    *label_number_of(solution, insn) = (uint32_t)solution->labels.count;
  }
  while (solution->labels.count >> solution->shift >= MAX_STATES) solution->shift++;
  solution->states =
      NEW_ARRAY(&solution->scratch, LabelState, (solution->labels.count >> solution->shift) + 1);
}

static LabelState *state_at(const Solution *solution, const Insn *label) {
  assert(*label_number_of(solution, label));
  return &solution->states[(*label_number_of(solution, label) - 1) >> solution->shift];
}

// Control goes there in the machine's present state.
static void arrive(Solution *solution, LabelState *label) {
  if (solution->visit) return;
  const Machine *machine = &solution->machine;
  if (!label->state) {
    label->state = NEW_UNSET(&solution->scratch, MachineState, 1);
    state_copy(machine->analysis, label->state, &machine->state);
  } else if (!state_join(machine->analysis, label->state, &machine->state)) {
    return;
  }
  label->is_pending = solution->has_pending = true;
}

static void arrive_at_cases(Solution *solution, const Insn *from) {
  Machine *machine = &solution->machine;
  if (jumps_to_cases(from) || (insn_is_call(from) && from->unwind_class)) {
    arrive(solution, &solution->at_cases);
  } else if (from->flow == FLOW_JUMP && !is_local_jump(from) &&
             machine->analysis->program->rewriter->has_switch_helpers) {
    MachineState untaken;
    state_copy(machine->analysis, &untaken, &machine->state);
    if (machine_return_from_helper(machine, from)) arrive(solution, &solution->at_cases);
    state_copy(machine->analysis, &machine->state, &untaken);
    machine->carry.operator= OPERATOR_NONE;
  }
}

static void run_block(Solution *solution, const Insn *label) {
  Machine *machine = &solution->machine;
  const Function *function = machine->function;
  state_copy(machine->analysis, &machine->state, state_at(solution, label)->state);
  machine->carry.operator= OPERATOR_NONE;
  for (const Insn *insn = label; insn->flow != FLOW_DATA;) {
    if (insn->flow != FLOW_PADDING) {
      Execution execution;
      machine_evaluate(machine, insn, &execution);
      if (solution->visit) solution->visit(solution->context, machine, &execution);
      machine_apply(machine, &execution);
      if (is_local_jump(insn)) arrive(solution, state_at(solution, insn->target));
      else if (function->has_cases) arrive_at_cases(solution, insn);
    }
    if (!goes_on(solution, insn) || ++insn == function->last) return;
    if (!*label_number_of(solution, insn)) continue;
    arrive(solution, state_at(solution, insn));
    return;
  }
}

static void spread_to_cases(Solution *solution) {
  Machine *machine = &solution->machine;
  solution->at_cases.is_pending = false;
  state_copy(machine->analysis, &machine->state, solution->at_cases.state);
  FOR_EACH (const Insn *label, solution->labels)
    if (label->place.is_entered) arrive(solution, state_at(solution, label));
}

// Rounds go in the order of addresses, in which most blocks come after those that lead to them.
static void settle(Solution *solution) {
  size_t count = solution->labels.count, group = (size_t)1 << solution->shift;
  while (solution->has_pending) {
    solution->has_pending = false;
    for (size_t first = 0; first < count; first += group) {
      LabelState *label = &solution->states[first >> solution->shift];
      if (!label->is_pending) continue;
      label->is_pending = false;
      for (size_t i = first; i < MIN(first + group, count); i++)
        run_block(solution, solution->labels.items[i]);
    }
    if (solution->at_cases.is_pending) spread_to_cases(solution);
  }
}

static void enter(Solution *solution) {
  Machine *machine = &solution->machine;
  const Function *function = machine->function;
  bool has_plain_cases = function->code->is_compiled && !function->has_loose_labels;
  FOR_EACH (const Insn *label, solution->labels) {
    bool is_first = label == solution->labels.items[0];
    if (is_first || (label->place.is_boundary && !label->place.is_entered)) {
      // A jump into the middle may come from a function that has pushed more.
      machine_enter(machine, is_first || function->is_called_within);
      arrive(solution, state_at(solution, label));
    } else if (label->place.is_entered && !has_plain_cases) {
      machine_forget(machine);
      arrive(solution, state_at(solution, label));
    }
  }
}

ReferenceList values_visit(const ValueAnalysis *analysis, Arena *arena, const Function *function,
                           ValueVisitor *visit, void *context) {
  Solution solution = {.machine = {analysis, function, arena}, .context = context};
  find_labels(&solution);
  enter(&solution);
  settle(&solution);
  FOR_EACH (const Insn *label, solution.labels) {
    if (state_at(&solution, label)->state) continue;
    machine_forget(&solution.machine);
    arrive(&solution, state_at(&solution, label));
    settle(&solution);
  }
  solution.visit = visit;
  FOR_EACH (const Insn *label, solution.labels) run_block(&solution, label);
  arena_release(&solution.scratch);
  return solution.machine.references;
}

// Evidence that code counts on how many cycles it takes.
//
// No object says so. But a loop that only counts and an instruction that does nothing can have no
// other purpose than to take time, and the code around them is then likely to be timed too.
#include "analysis/reach.h"
#include "safety/rule.h"

// In instructions.
enum { MAX_DELAY_LOOP = 8, MAX_SHORT_LOOP = 12, SMALL_FUNCTION = 16 };

static void report_timed(Inspection *inspection, const Function *function) {
  inspection->is_timed = true;
  report_function(inspection, function);
}

// Delay loops

// What a path has done so far.
typedef struct LoopPath {
  Registers written;
  Registers upper; // of those, the ones that only continue a counter that is wider than a register
  bool loads, stores, steps;
  unsigned length;
} LoopPath;

static bool carries(const Operation *operation) {
  return operation->op == OPERATOR_ADD_WITH_CARRY || operation->op == OPERATOR_SUBTRACT_WITH_BORROW;
}

static bool adds_or_subtracts(const Operation *operation) {
  return operation->op == OPERATOR_ADD || operation->op == OPERATOR_SUBTRACT || carries(operation);
}

static Registers upper_part_written(const Program *program, const Insn *insn) {
  Registers written = insn->writes & ~program->rewriter->flags;
  Registers beyond_lowest = written & (written - 1);
  if (!written || (!beyond_lowest && !(insn->reads & program->rewriter->isa.carry))) return 0;
  Operation operation;
  describe_insn(program, insn, &operation);
  return carries(&operation) ? written : adds_or_subtracts(&operation) ? beyond_lowest : 0;
}

// Whether a short path leads from here to the branch, and changes only one counter, and perhaps a
// volatile variable on the stack.
static bool only_counts(const Program *program, const Insn *insn, const Insn *branch,
                        LoopPath path) {
  if (!insn || path.length++ == MAX_DELAY_LOOP || !insn_stays_private(insn)) return false;
  path.written |= insn->writes & ~program->rewriter->flags;
  path.upper |= upper_part_written(program, insn);
  path.loads |= insn->effects.loads;
  path.stores |= insn->effects.stores;
  path.steps |= insn->effects.steps;
  int counters = __builtin_popcountll(path.written & ~path.upper);
  // The upper half of a counter may be loaded before a carry shows what it is.
  if (counters > 2) return false;
  if (insn == branch)
    return path.written && counters <= 1 &&
           (path.upper || (path.stores ? path.steps : !path.loads));
  return only_counts(program, next_to_run(insn), branch, path) ||
         (is_local_jump(insn) && only_counts(program, insn->target, branch, path));
}

// Whether the loop is a straight line that steps registers by constants, however many. The walk
// goes backwards, so that the loops of one function never walk the same instruction twice.
static bool only_steps(const Program *program, const Insn *branch) {
  if (!branch->effects.is_conditional || branch->target == branch) return false;
  for (const Insn *next = branch; next > branch->target; next--) {
    const Insn *insn = next - 1;
    if (insn->flow != FLOW_NEXT || insn_loads_or_stores(insn)) return false;
    Operation operation;
    describe_insn(program, insn, &operation);
    if (!adds_or_subtracts(&operation) || operation.sources[1].kind == SOURCE_REGISTER ||
        !source_is_register(operation.sources[0], operation.result))
      return false;
  }
  return true;
}

void find_delay_loops(Inspection *inspection, Function *function) {
  const Program *program = inspection->program;
  FOR_EACH_INSN (branch, function) {
    if (!is_local_jump(branch) || branch->target > branch) continue;
    if (!only_counts(program, branch->target, branch, (LoopPath){0}) &&
        !only_steps(program, branch))
      continue;
    report_timed(inspection, function);
    return;
  }
}

// Pauses

// A no-op, a jump to the next instruction, or a move or comparison of a register with itself.
static bool is_idle(const Program *program, const Insn *insn) {
  if (!may_be_idle(program, insn)) return false;
  Operation operation;
  describe_insn(program, insn, &operation);
  if (operation.effect == EFFECT_NO_OPERATION || insn->flow == FLOW_JUMP) return true;
  Source first = operation.sources[0];
  if (operation.op == OPERATOR_MOVE)
    return source_is_register(first, operation.result) &&
           operation.bits >= isa_register_bits(program);
  return operation.op == OPERATOR_SUBTRACT && operation.result == NO_REGISTER &&
         first.kind == SOURCE_REGISTER && source_is_register(operation.sources[1], first.number);
}

// No-ops may fill a function's end, or be just enough to align the head of a loop.
static bool only_aligns(const Insn *first, const Insn *end, const bool *is_target) {
  const Function *function = first->function;
  if (end == function->last) return true;
  uint64_t alignment = MIN(function->code->section->alignment, end->offset & -end->offset);
  return is_target[end - function->first] && end->offset - first->offset < alignment;
}

void find_pauses(Inspection *inspection, Function *function) {
  const TargetFacts *facts = inspection->survey->facts;
  const bool *is_target = NULL;
  for (const Insn *first = function->first, *end; first < function->last; first = end + 1) {
    for (end = first; end < function->last && is_idle(inspection->program, end);) end++;
    if (end - first < facts->shortest_pause) continue;
    if (facts->aligns_with_no_ops) {
      if (!is_target) is_target = find_jump_targets(inspection->arena, function);
      if (only_aligns(first, end, is_target)) continue;
    }
    report_timed(inspection, function);
    return;
  }
}

// A small callee, such as one that samples a pin, is probably part of the count.
void find_timed_callees(Inspection *inspection, Function *function) {
  if (!inspection->is_timed) return;
  FOR_EACH_REF (const Exit *exit, function->exits)
    if (exit->is_call && exit->callee && exit->callee->last - exit->callee->first <= SMALL_FUNCTION)
      report_function(inspection, exit->callee);
}

// Unlock sequences. The guarded registers differ from device to device, so any two accesses that
// could be such a pair count as one.

typedef struct DeviceAccess {
  bool stores;            // or has another effect that a device could see
  bool is_to_port;        // its address is a plain number
  bool is_to_flash;       // where that has a space of its own
  bool has_fixed_pointer; // it stores through a register that it leaves as it is
  uint8_t pointer;
  int32_t displacement;
} DeviceAccess;

static DeviceAccess device_access_of(const Program *program, const Insn *insn) {
  if (!insn_loads_or_stores(insn) || insn->stack_change) return (DeviceAccess){0};
  Operation operation;
  const Reloc *ref = describe_insn(program, insn, &operation);
  const MemoryOperand *memory = &operation.memory;
  return (DeviceAccess){
      .stores =
          insn->effects.stores && insn->flow == FLOW_NEXT && (memory->kind || !operation.writes),
      .is_to_port = memory->base.kind == SOURCE_IMMEDIATE ||
                    (memory->base.kind == SOURCE_REFERENCE && !ref->symbol->section),
      .is_to_flash = memory->space == SPACE_PROGRAM,
      .has_fixed_pointer = memory->kind == ACCESS_STORE && memory->space == SPACE_DATA &&
                           memory->base.kind == SOURCE_REGISTER && !memory->base_change,
      .pointer = memory->base.number,
      .displacement = memory->offset};
}

static bool may_complete(const Inspection *inspection, const DeviceAccess *unlock,
                         const Insn *insn) {
  DeviceAccess access = device_access_of(inspection->program, insn);
  if (access.stores && (access.is_to_flash || quirks_of(inspection, insn) & QUIRK_NEEDS_UNLOCKING))
    return true;
  if (unlock->is_to_port) return access.stores || access.is_to_flash || access.is_to_port;
  bool is_same = access.has_fixed_pointer && access.pointer == unlock->pointer &&
                 access.displacement == unlock->displacement;
  return unlock->has_fixed_pointer && access.stores && (is_same || access.is_to_port);
}

static bool is_skip(const Program *program, const Insn *insn) {
  if (insn->flow != FLOW_JUMP || !insn->limits.is_glued) return false;
  Operation operation;
  describe_insn(program, insn, &operation);
  return operation.transfer.kind == TRANSFER_SKIP;
}

// Reports every path of at most `left` instructions after `insn` that completes the sequence, and
// returns whether there is one. A path that runs straight on may still move as a whole.
static bool follow_window(Inspection *inspection, const DeviceAccess *unlock, Insn *insn, int left,
                          bool has_jumped) {
  bool skips = is_skip(inspection->program, insn), goes_on = false, jumps = false;
  if (left && insn_continues(insn) && !insn_is_call(insn) &&
      insn + 1 < code_end(insn->function->code))
    goes_on = follow_window(inspection, unlock, insn + 1, left - !skips, has_jumped);
  if (left && insn->target && !skips)
    jumps = follow_window(inspection, unlock, insn->target, left - 1, true);
  if (goes_on) report(inspection, insn, insn + 1);
  bool is_on_path =
      goes_on || jumps ||
      (left < inspection->survey->facts->unlock_window && may_complete(inspection, unlock, insn));
  if (is_on_path && (has_jumped || jumps)) report_stricter(inspection, insn, insn + 1);
  return is_on_path;
}

void find_unlock_windows(Inspection *inspection, Function *function) {
  int window = inspection->survey->facts->unlock_window;
  if (!window) return;
  FOR_EACH_INSN (insn, function) {
    if (!insn->effects.stores) continue;
    DeviceAccess unlock = device_access_of(inspection->program, insn);
    if (unlock.stores) follow_window(inspection, &unlock, insn, window, false);
  }
}

void find_interrupt_delays(Inspection *inspection, Function *function) {
  FOR_EACH_INSN (insn, function)
    if (quirks_of(inspection, insn) & QUIRK_DELAYS_INTERRUPTS) report(inspection, insn, insn + 1);
}

// Short loops

// The instructions of the loop that this branch closes, if it is short and has no calls; or 0.
static size_t loop_length(const Insn *branch, size_t limit) {
  if (!is_local_jump(branch) || branch->target > branch ||
      (size_t)(branch - branch->target) >= limit)
    return 0;
  uint64_t reached = 1;
  for (const Insn *insn = branch->target; insn < branch; insn++, reached >>= 1) {
    if (!(reached & 1)) continue;
    if (insn_continues(insn) && !insn_is_call(insn)) reached |= 2;
    if (is_local_jump(insn) && insn->target > insn && insn->target <= branch)
      reached |= 1ULL << (insn->target - insn);
  }
  return reached & 1 ? (size_t)(branch - branch->target) + 1 : 0;
}

static void mark_loops(void *context, Function *function, Worker *worker) {
  (void)context, (void)worker;
  FOR_EACH_INSN (branch, function)
    for (size_t length = loop_length(branch, MAX_SHORT_LOOP); length > 1; length--)
      branch[1 - (ptrdiff_t)length].place.in_loop = true;
}

void protect_loops(Program *program) { each_function(program, NULL, mark_loops, NULL); }

#include "code/tasks.h"

enum { FEW = 16 };

typedef struct ProgramTasks {
  const Program *program;
  CodeTask *code_task;
  FunctionTask *function_task;
  CodesTask *codes_task;
  FunctionsTask *functions_task;
  void *context;
} ProgramTasks;

static void run_for_code(void *context, size_t index, Worker *worker) {
  const ProgramTasks *tasks = context;
  tasks->code_task(tasks->context, tasks->program->codes.items[index], worker);
}

static void run_for_function(void *context, size_t index, Worker *worker) {
  const ProgramTasks *tasks = context;
  tasks->function_task(tasks->context, tasks->program->functions.items[index], worker);
}

void each_code(const Program *program, Arena *arena, CodeTask *task, void *context) {
  run_workers(arena, program->threads, program->codes.count, run_for_code,
              &(ProgramTasks){program, .code_task = task, .context = context});
}

void each_function(const Program *program, Arena *arena, FunctionTask *task, void *context) {
  run_workers(arena, program->threads, program->functions.count, run_for_function,
              &(ProgramTasks){program, .function_task = task, .context = context});
}

static void run_for_codes(void *context, size_t index, Worker *worker) {
  const ProgramTasks *tasks = context;
  const CodeList *all = &tasks->program->codes;
  tasks->codes_task(
      tasks->context,
      (CodeList){all->items + index * FEW, .count = MIN(FEW, all->count - index * FEW)}, worker);
}

static void run_for_functions(void *context, size_t index, Worker *worker) {
  const ProgramTasks *tasks = context;
  const FunctionList *all = &tasks->program->functions;
  tasks->functions_task(
      tasks->context,
      (FunctionList){all->items + index * FEW, .count = MIN(FEW, all->count - index * FEW)},
      worker);
}

void each_few_codes(const Program *program, Arena *arena, CodesTask *task, void *context) {
  run_workers(arena, program->threads, (program->codes.count + FEW - 1) / FEW, run_for_codes,
              &(ProgramTasks){program, .codes_task = task, .context = context});
}

void each_few_functions(const Program *program, Arena *arena, FunctionsTask *task, void *context) {
  run_workers(arena, program->threads, (program->functions.count + FEW - 1) / FEW,
              run_for_functions,
              &(ProgramTasks){program, .functions_task = task, .context = context});
}

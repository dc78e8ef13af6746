#include "code/tasks.h"

enum { FEW = 16 };

typedef struct Batch {
  const Program *program;
  CodeTask *code_task;
  FunctionTask *function_task;
  CodesTask *codes_task;
  FunctionsTask *functions_task;
  void *context;
} Batch;

static void run_for_code(void *context, size_t index, Worker *worker) {
  const Batch *batch = context;
  batch->code_task(batch->context, batch->program->codes.items[index], worker);
}

static void run_for_function(void *context, size_t index, Worker *worker) {
  const Batch *batch = context;
  batch->function_task(batch->context, batch->program->functions.items[index], worker);
}

void each_code(const Program *program, Arena *arena, CodeTask *task, void *context) {
  run_workers(arena, program->threads, program->codes.count, run_for_code,
              &(Batch){program, .code_task = task, .context = context});
}

void each_function(const Program *program, Arena *arena, FunctionTask *task, void *context) {
  run_workers(arena, program->threads, program->functions.count, run_for_function,
              &(Batch){program, .function_task = task, .context = context});
}

static void run_for_codes(void *context, size_t index, Worker *worker) {
  const Batch *batch = context;
  const CodeList *all = &batch->program->codes;
  batch->codes_task(
      batch->context,
      (CodeList){all->items + index * FEW, .count = MIN(FEW, all->count - index * FEW)}, worker);
}

static void run_for_functions(void *context, size_t index, Worker *worker) {
  const Batch *batch = context;
  const FunctionList *all = &batch->program->functions;
  batch->functions_task(
      batch->context,
      (FunctionList){all->items + index * FEW, .count = MIN(FEW, all->count - index * FEW)},
      worker);
}

void each_few_codes(const Program *program, Arena *arena, CodesTask *task, void *context) {
  run_workers(arena, program->threads, (program->codes.count + FEW - 1) / FEW, run_for_codes,
              &(Batch){program, .codes_task = task, .context = context});
}

void each_few_functions(const Program *program, Arena *arena, FunctionsTask *task, void *context) {
  run_workers(arena, program->threads, (program->functions.count + FEW - 1) / FEW,
              run_for_functions, &(Batch){program, .functions_task = task, .context = context});
}

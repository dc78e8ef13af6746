#include "model/code_tasks.h"

typedef struct Batch {
  const Program *program;
  CodeTask *code_task;
  FunctionTask *function_task;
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

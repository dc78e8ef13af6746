// Runs a pass over all decoded code, on threads if there is enough of it.
#pragma once

#include "base/parallel.h"
#include "model/code.h"

// A task changes only its own code or function, and only fields that no other task reads.
typedef void CodeTask(void *context, Code *code, Worker *worker);
typedef void FunctionTask(void *context, Function *function, Worker *worker);

// What the tasks allocate belongs to the arena afterwards. It is NULL if they allocate nothing.
void each_code(const Program *program, Arena *arena, CodeTask *task, void *context);
void each_function(const Program *program, Arena *arena, FunctionTask *task, void *context);

// Runs a pass over all decoded code, on threads if there is enough of it.
#pragma once

#include "base/parallel.h"
#include "code/code.h"
#include "code/fetching.h"

// A task changes only its own code or function, and only fields that no other task reads.
typedef void CodeTask(void *context, Code *code, Worker *worker);
typedef void FunctionTask(void *context, Function *function, Worker *worker);

// What the tasks allocate belongs to the arena afterwards. It is NULL if they allocate nothing.
void each_code(const Program *program, Arena *arena, CodeTask *task, void *context);
// The same for a few at a time, so that a task can fetch ahead among those that are its own.
typedef void CodesTask(void *context, CodeList some, Worker *worker);
typedef void FunctionsTask(void *context, FunctionList some, Worker *worker);
void each_few_codes(const Program *program, Arena *arena, CodesTask *task, void *context);
void each_few_functions(const Program *program, Arena *arena, FunctionsTask *task, void *context);

void each_function(const Program *program, Arena *arena, FunctionTask *task, void *context);

#include "model/tasks.h"

#include "base/parallel.h"

typedef struct Batch {
  const Link *link;
  LinkTask *task;
  void *context;
  TextList *warnings; // by index
} Batch;

static void run_task(void *context, size_t index, Worker *worker) {
  const Batch *batch = context;
  if (!worker->state) {
    Link *copy = worker->state = arena_copy(worker->arena, batch->link, sizeof(Link));
    copy->arena = worker->arena;
    copy->diag = NEW(worker->arena, Diag);
    copy->diag->holder = worker->arena;
  }
  Link *link = worker->state;
  batch->task(link, batch->context, index);
  batch->warnings[index] = link->diag->held;
  link->diag->held = (TextList){0};
}

void link_run_tasks(Link *link, size_t useful, size_t count, LinkTask *task, void *context) {
  Batch batch = {link, task, context, NEW_ARRAY(link->arena, TextList, count)};
  run_workers(link->arena, threads_for(link->options.threads, useful), count, run_task, &batch);
  for (size_t i = 0; i < count; i++)
    FOR_EACH (const char *text, batch.warnings[i]) diag_warning(link->diag, "%s", text);
}

#include "model/tasks.h"

#include "base/parallel.h"

typedef struct TaskSet {
  const Link *link;
  LinkTask *task;
  void *context;
  TextList *warnings; // by index
} TaskSet;

static void run_task(void *context, size_t index, Worker *worker) {
  const TaskSet *set = context;
  if (!worker->state) {
    Link *copy = worker->state = arena_copy(worker->arena, set->link, sizeof(Link));
    copy->arena = worker->arena;
    copy->diag = NEW(worker->arena, Diag);
    copy->diag->holder = worker->arena;
  }
  Link *link = worker->state;
  set->task(link, set->context, index);
  set->warnings[index] = link->diag->held;
  link->diag->held = (TextList){0};
}

void link_run_tasks(Link *link, size_t useful, size_t count, LinkTask *task, void *context) {
  TaskSet set = {link, task, context, NEW_ARRAY(link->arena, TextList, count)};
  run_workers(link->arena, threads_for(link->options.threads, useful), count, run_task, &set);
  for (size_t i = 0; i < count; i++)
    FOR_EACH (const char *text, set.warnings[i]) diag_warning(link->diag, "%s", text);
}

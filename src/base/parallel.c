#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/arena.h"

enum { MAX_THREADS = 32 };

typedef struct Queue {
  atomic_size_t next;
  size_t count;
  ParallelTask *task;
  void *context;
} Queue;

static void *work(void *shared) {
  Queue *queue = shared;
  for (size_t index; (index = atomic_fetch_add(&queue->next, 1)) < queue->count;)
    queue->task(queue->context, index);
  return NULL;
}

static size_t processor_count(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (size_t)CPU_COUNT(&allowed);
}

void run_parallel(uint64_t threads, size_t count, ParallelTask *task, void *context) {
  Queue queue = {0, count, task, context};
  if (!threads && count > 1) threads = processor_count();
  size_t wanted = MIN(threads, MIN(count, MAX_THREADS)), started = 0;
  pthread_t helpers[MAX_THREADS];
  // If the system refuses a thread, the others do its share.
  while (started + 1 < wanted && !pthread_create(&helpers[started], NULL, work, &queue)) started++;
  work(&queue);
  while (started) pthread_join(helpers[--started], NULL);
}

#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/process.h"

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

size_t threads_for(uint64_t limit, size_t useful) {
  if (useful < 2) return 1;
  size_t allowed = limit ? limit : processor_count();
  return MIN(allowed, MIN(useful, MAX_THREADS));
}

void run_parallel(size_t threads, size_t count, ParallelTask *task, void *context) {
  Queue queue = {0, count, task, context};
  size_t wanted = MIN(threads, MIN(count, MAX_THREADS)), started = 0;
  pthread_t helpers[MAX_THREADS];
  // If the system refuses a thread, the others do its share.
  while (started + 1 < wanted && !pthread_create(&helpers[started], NULL, work, &queue)) started++;
  work(&queue);
  while (started) pthread_join(helpers[--started], NULL);
}

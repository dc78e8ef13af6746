#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/process.h"

enum { MAX_THREADS = 32 };

// Each thread takes a run of indexes at a time, so that neighbours in memory stay with one.
enum { RUNS_FOR_A_THREAD = 16 };

typedef struct Queue {
  atomic_size_t next;
  size_t count, run;
  ParallelTask *task;
  void *context;
} Queue;

static void *work(void *shared) {
  Queue *queue = shared;
  for (size_t first; (first = atomic_fetch_add(&queue->next, queue->run)) < queue->count;)
    for (size_t index = first; index < MIN(first + queue->run, queue->count); index++)
      queue->task(queue->context, index);
  return NULL;
}

size_t threads_for(uint64_t limit, size_t useful) {
  if (useful < 2) return 1;
  size_t allowed = limit ? limit : processor_count();
  return MIN(allowed, MIN(useful, MAX_THREADS));
}

void run_parallel(size_t threads, size_t count, ParallelTask *task, void *context) {
  Queue queue = {0, count, count / (threads * RUNS_FOR_A_THREAD) + 1, task, context};
  size_t wanted = MIN(threads, MIN(count, MAX_THREADS)), started = 0;
  pthread_t helpers[MAX_THREADS];
  // If the system refuses a thread, the others do its share.
  while (started + 1 < wanted && !pthread_create(&helpers[started], NULL, work, &queue)) started++;
  work(&queue);
  while (started) pthread_join(helpers[--started], NULL);
}

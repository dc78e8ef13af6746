#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/process.h"

enum { MAX_THREADS = 32, CACHE_LINE = 64 };

// Each thread takes a run of indexes at a time, so that neighbours in memory stay with one.
enum { RUNS_FOR_A_THREAD = 64 };

typedef struct Queue {
  atomic_size_t next;
  size_t count, run;
  WorkerTask *task;
  void *context;
} Queue;

typedef struct Thread {
  _Alignas(CACHE_LINE) Queue *queue;
  Worker worker;
  Arena arena;
  pthread_t id;
} Thread;

static void *work(void *own) {
  Thread *thread = own;
  Queue *queue = thread->queue;
  for (size_t first; (first = atomic_fetch_add(&queue->next, queue->run)) < queue->count;)
    for (size_t index = first; index < MIN(first + queue->run, queue->count); index++)
      queue->task(queue->context, index, &thread->worker);
  return NULL;
}

size_t threads_for(uint64_t limit, size_t useful) {
  if (useful < 2) return 1;
  size_t allowed = limit ? limit : processor_count();
  return MIN(allowed, MIN(useful, MAX_THREADS));
}

void run_workers(Arena *arena, size_t threads, size_t count, WorkerTask *task, void *context) {
  Queue queue = {0, count, count / (threads * RUNS_FOR_A_THREAD) + 1, task, context};
  Thread all[MAX_THREADS];
  size_t started = 1;
  // If the system refuses a thread, the others do its share.
  for (; started < MIN(threads, MIN(count, MAX_THREADS)); started++) {
    Thread *helper = &all[started];
    *helper = (Thread){&queue, .worker.arena = &helper->arena};
    if (pthread_create(&helper->id, NULL, work, helper)) break;
  }
  all[0] = (Thread){&queue, .worker.arena = arena};
  work(&all[0]);
  while (--started) {
    pthread_join(all[started].id, NULL);
    arena_adopt(arena, &all[started].arena);
  }
}

typedef struct Plain {
  ParallelTask *task;
  void *context;
} Plain;

static void run_plain(void *context, size_t index, Worker *worker) {
  (void)worker;
  const Plain *plain = context;
  plain->task(plain->context, index);
}

void run_parallel(size_t threads, size_t count, ParallelTask *task, void *context) {
  run_workers(&(Arena){0}, threads, count, run_plain, &(Plain){task, context});
}

#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#include "base/pages.h"
#include "base/process.h"

enum { RUNS_FOR_A_THREAD = 64 };

// Waking a thread that sleeps takes longer than many a step does.
enum { AWAKE_NANOSECONDS = 2000000 };

// Each thread starts on a stretch of its own, so that what it had in its cache in the step before
// stays with it. Then it helps with the others'.
typedef struct Stretch {
  _Alignas(CACHE_LINE) atomic_size_t next;
  size_t end;
  Arena arena;
} Stretch;

typedef struct Job {
  Stretch stretches[MAX_THREADS];
  size_t threads, run;
  WorkerTask *task;
  void *context;
} Job;

// Helpers stay from one job to the next, and so belong to the process.
static struct Crew {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  Job *job; // while helpers may join it
  size_t helpers;
  cpu_set_t allowed; // the processors of this process
  atomic_size_t jobs_posted, working;
} crew = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void run_task(WorkerTask *task, void *context, size_t index, Worker *worker) {
  task(context, index, worker);
  if (worker->scratch.blocks) arena_clear(&worker->scratch);
}

static void work(Job *job, size_t own, Arena *arena) {
  Worker worker = {arena, .number = own};
  for (size_t i = 0; i < job->threads; i++) {
    Stretch *stretch = &job->stretches[(own + i) % job->threads];
    for (size_t first; (first = atomic_fetch_add(&stretch->next, job->run)) < stretch->end;)
      for (size_t index = first; index < MIN(first + job->run, stretch->end); index++)
        run_task(job->task, job->context, index, &worker);
  }
  arena_release(&worker.scratch);
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// Returns with the lock held, once the counter has changed.
static void await_change(const atomic_size_t *counter, size_t from) {
  for (int64_t start = nanoseconds();
       *counter == from && nanoseconds() - start < AWAKE_NANOSECONDS;)
    sched_yield();
  pthread_mutex_lock(&crew.lock);
  while (*counter == from) pthread_cond_wait(&crew.changed, &crew.lock);
}

static void *help(void *numbered) {
  size_t own = *(size_t *)numbered;
  sched_setaffinity(0, sizeof crew.allowed, &crew.allowed);
  for (size_t seen = 0;;) {
    await_change(&crew.jobs_posted, seen);
    seen = crew.jobs_posted;
    Job *job = crew.job && own < crew.job->threads ? crew.job : NULL;
    crew.working += job != NULL;
    pthread_mutex_unlock(&crew.lock);
    if (!job) continue;
    work(job, own, &job->stretches[own].arena);
    pthread_mutex_lock(&crew.lock);
    crew.working--;
    pthread_cond_broadcast(&crew.changed);
    pthread_mutex_unlock(&crew.lock);
  }
  return NULL;
}

// A forked process has no helpers, and one of them may have held the lock.
static void forget_crew(void) {
  crew = (struct Crew){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

// Linux may queue a new thread behind its creator for milliseconds, which is as long as a step
// takes. So a helper is made to start on another processor, and is then free to run on any.
static void start_elsewhere(pthread_attr_t *attributes) {
  cpu_set_t others = crew.allowed;
  int own = sched_getcpu();
  if (own >= 0) CPU_CLR(own, &others);
  if (CPU_COUNT(&others)) pthread_attr_setaffinity_np(attributes, sizeof others, &others);
}

// If the system refuses a thread, the others do its share.
static void hire(size_t helpers) {
  static size_t numbers[MAX_THREADS];
  if (crew.helpers >= helpers) return;
  if (!crew.helpers) {
    pthread_atfork(NULL, NULL, forget_crew);
    sched_getaffinity(0, sizeof crew.allowed, &crew.allowed);
  }
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  start_elsewhere(&attributes);
  for (pthread_t id; crew.helpers < helpers; crew.helpers++) {
    numbers[crew.helpers] = crew.helpers + 1;
    if (pthread_create(&id, &attributes, help, &numbers[crew.helpers])) break;
    pthread_detach(id);
  }
  pthread_attr_destroy(&attributes);
}

static void post(Job *job) {
  pthread_mutex_lock(&crew.lock);
  crew.job = job;
  if (job) crew.jobs_posted++;
  if (job) pthread_cond_broadcast(&crew.changed);
  pthread_mutex_unlock(&crew.lock);
}

size_t threads_for(uint64_t limit, size_t useful) {
  if (useful < 2) return 1;
  size_t allowed = limit ? limit : processor_count();
  return MIN(allowed, MIN(useful, MAX_THREADS));
}

void run_workers(Arena *arena, size_t threads, size_t count, WorkerTask *task, void *context) {
  threads = MIN(threads, MIN(count, MAX_THREADS));
  if (threads < 2) {
    Worker worker = {.arena = arena};
    for (size_t index = 0; index < count; index++) run_task(task, context, index, &worker);
    arena_release(&worker.scratch);
    return;
  }
  Job job = {.threads = threads, count / (threads * RUNS_FOR_A_THREAD) + 1, task, context};
  for (size_t i = 0; i < threads; i++) {
    job.stretches[i].next = count * i / threads;
    job.stretches[i].end = count * (i + 1) / threads;
  }
  hire(threads - 1);
  post(&job);
  work(&job, 0, arena);
  post(NULL);
  for (size_t working; (working = crew.working); pthread_mutex_unlock(&crew.lock))
    await_change(&crew.working, working);
  for (size_t i = 1; arena && i < threads; i++) arena_adopt(arena, &job.stretches[i].arena);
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
  run_workers(NULL, threads, count, run_plain, &(Plain){task, context});
}

#include "base/team.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "base/buffer.h"
#include "base/cores.h"

enum { SPINS_BEFORE_YIELDING = 2000 };

typedef struct {
    alignas(DN_CACHE_LINE) atomic_int next;
    int end;
} share;

struct dn_team {
    alignas(DN_CACHE_LINE) atomic_uint loops_started;
    dn_task *task; /* NULL dismisses the team */
    void *job;
    int size;
    alignas(DN_CACHE_LINE) atomic_uint helpers_done;
    share shares[DN_MAX_THREADS];
};

static atomic_int busy_threads;
static int cores;

/* ---- The floating-point mode ---- */

#if defined(__x86_64__)
#define FLUSH_DENORMALS 0x8040u
#define get_float_mode() _mm_getcsr()
#define set_float_mode(mode) _mm_setcsr((unsigned)(mode))
#define relax() _mm_pause()
#elif defined(__aarch64__)
#define FLUSH_DENORMALS (1u << 24)
static uint64_t get_float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
#define set_float_mode(mode) __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)(mode)))
#define relax() __asm__ volatile("yield")
#else
#define FLUSH_DENORMALS 0u
#define get_float_mode() 0u
#define set_float_mode(mode) (void)(mode)
#define relax() (void)0
#endif

/* ---- Loops ---- */

static void wait_until(atomic_uint *counter, unsigned value)
{
    for (int spins = 0; atomic_load_explicit(counter, memory_order_acquire) != value;) {
        if (spins < SPINS_BEFORE_YIELDING) {
            spins++;
            relax();
        } else {
            sched_yield();
        }
    }
}

static void work(dn_team *team, int member)
{
    for (int i = 0; i < team->size; i++) {
        share *from = &team->shares[(member + i) % team->size];
        while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
            const int index = atomic_fetch_add_explicit(&from->next, 1, memory_order_relaxed);
            if (index < from->end)
                team->task(team->job, index, member);
        }
    }
}

static void help(dn_team *team, int member)
{
    for (unsigned loop = 1;; loop++) {
        wait_until(&team->loops_started, loop);
        if (!team->task)
            return;
        work(team, member);
        atomic_fetch_add_explicit(&team->helpers_done, 1, memory_order_release);
    }
}

static void announce(dn_team *team, dn_task *task, void *job)
{
    team->task = task;
    team->job = job;
    atomic_store_explicit(&team->helpers_done, 0, memory_order_relaxed);
    atomic_fetch_add_explicit(&team->loops_started, 1, memory_order_release);
}

void dn_parallel_for(dn_team *team, int count, dn_task *task, void *job)
{
    if (team->size == 1 || count == 1) {
        for (int i = 0; i < count; i++)
            task(job, i, 0);
        return;
    }
    for (int i = 0; i < team->size; i++) {
        share *own = &team->shares[i];
        atomic_store_explicit(&own->next, dn_split(count, team->size, i), memory_order_relaxed);
        own->end = dn_split(count, team->size, i + 1);
    }
    announce(team, task, job);
    work(team, 0);
    wait_until(&team->helpers_done, (unsigned)team->size - 1);
}

int dn_team_size(const dn_team *team)
{
    return team->size;
}

/* ---- Forming a team ---- */

/* GNU OpenMP would wait for ever, in the child, for threads that fork does not copy. */
static void release_threads(void)
{
#ifdef _OPENMP
    omp_pause_resource_all(omp_pause_soft);
#endif
}

static void forget_other_teams(void)
{
    atomic_store(&busy_threads, 0);
}

static void initialise(void)
{
    cores = dn_available_cores();
    pthread_atfork(release_threads, NULL, forget_other_teams);
}

/* A caller on its own gets what it asks for, even if that is more than the cores. */
static int claim_threads(int wanted)
{
    int busy = atomic_load(&busy_threads), granted;
    do
        granted = busy ? dn_clamp(cores - busy, 1, wanted) : wanted;
    while (!atomic_compare_exchange_weak(&busy_threads, &busy, busy + granted));
    return granted;
}

static void take_part(dn_team *team, int member, int size, void (*lead)(dn_team *, void *),
                      void *job)
{
    const uint64_t callers_mode = get_float_mode();
    set_float_mode(callers_mode | FLUSH_DENORMALS);
    if (member == 0) {
        team->size = size;
        lead(team, job);
        announce(team, NULL, NULL);
    } else {
        help(team, member);
    }
    set_float_mode(callers_mode);
}

void dn_team_run(int threads, void (*lead)(dn_team *team, void *job), void *job)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise);

    dn_team team;
    atomic_init(&team.loops_started, 0);
#ifdef _OPENMP
    if (omp_in_parallel()) /* a task of another team, whose members have the other cores */
        threads = 1;
#endif
    const int granted = claim_threads(threads);
#ifdef _OPENMP
#pragma omp parallel num_threads(granted)
    take_part(&team, omp_get_thread_num(), omp_get_num_threads(), lead, job);
#else
    take_part(&team, 0, 1, lead, job);
#endif
    atomic_fetch_sub(&busy_threads, granted);
}

// A preloaded profiler. It attaches as roctracer does, so HIP calls it from within every call, and
// then it fills a buffer of its own: on that thread, or with TRACER_WAITS on one that it waits for.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

// ACTIVITY_DOMAIN_HIP_API in clr's prof_protocol.h.
enum { HIP_API = 3 };

static _Thread_local int is_busy;
static sem_t asked, answered;
static int waits, fills;

static void fill(void) {
    static void *counters;
    if (!counters && hipHostMalloc(&counters, 64, 0) != hipSuccess) abort();
    if (hipMemset(counters, 0, 64) != hipSuccess) abort();
    fills++;
}

static void *work(void *unused) {
    for (is_busy = 1; sem_wait(&asked) == 0; sem_post(&answered)) fill();
    return unused;
}

// Any answer but 0 declines the call at the exit.
static int called_back(int domain, unsigned operation, void *data) {
    (void)operation, (void)data;
    if (domain != HIP_API || is_busy) return -1;
    is_busy = 1;
    if (waits)
        sem_post(&asked), sem_wait(&answered);
    else
        fill();
    is_busy = 0;
    return -1;
}

__attribute__((constructor)) static void attach(void) {
    pthread_t worker;
    void (*subscribe)(void *) = dlsym(RTLD_DEFAULT, "hipRegisterTracerCallback");
    waits = getenv("TRACER_WAITS") != NULL;
    sem_init(&asked, 0, 0), sem_init(&answered, 0, 0);
    if (!subscribe || pthread_create(&worker, NULL, work, NULL) != 0) abort();
    subscribe(called_back);
}

__attribute__((destructor)) static void report(void) {
    is_busy = 1;
    if (fills) dprintf(1, "the tool was called back\n");
}

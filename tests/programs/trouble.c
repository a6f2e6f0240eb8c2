// Kernels that fault or wait, and programs that end at a bad moment.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "arrays.h"

// Every thread but the first writes a multiple of 2 TiB past the array.
static int scatter(unsigned threads) {
    gpu_open("trouble");
    long *data = new_line(0, 0), stride = 1L << 38;
    gpu_launch("scatter", row(1, threads, NULL), ARGS(ARG(data), ARG(stride)));
    return gpu_try_wait(NULL);
}

static void fault(void) {
    int error = scatter(2);
    CHECK(error != 0);
    printf("error %d, then %d\n", error, gpu_try_wait(NULL));
    exit(3);
}

static void near_fault(void) { CHECK(scatter(1) == 0); }

static void handshake(void) {
    gpu_open("trouble");
    gpu_needs_concurrency();
    GpuStream left = gpu_stream(), right = gpu_stream();
    int *first = (int *)new_line(0, 0), *second = first + 1;
    gpu_launch("handshake", row(1, 1, left), ARGS(ARG(first), ARG(second)));
    gpu_launch("handshake", row(1, 1, right), ARGS(ARG(second), ARG(first)));
    gpu_wait(left);
    gpu_wait(right);
    puts("both ended");
}

static void stall(int *started) {
    long *data = new_line(0, 1), *gate = new_line(0, 0);
    unsigned count = COUNT;
    gpu_launch("stall", row(2, 1, NULL), ARGS(ARG(data), ARG(count), ARG(started), ARG(gate)));
}

static void endless(void) {
    gpu_open("trouble");
    stall((int *)new_line(0, 0));
    puts("launched");
    // An orderly exit may wait for the kernel.
    _exit(0);
}

static void *kill_when_set(void *flag) {
    while (!*(volatile int *)flag) usleep(1000);
    raise(SIGKILL);
    return NULL;
}

// The process dies while its kernel runs.
static void killed(void) {
    gpu_open("trouble");
    int *started = gpu_alloc_pinned(sizeof *started);
    pthread_t thread;
    *started = 0;
    CHECK(pthread_create(&thread, NULL, kill_when_set, started) == 0);
    stall(started);
    gpu_wait(NULL);
    fail("the kernel ended");
}

static long *leftover;

static void use_gpu_late(void) {
    printf("late launch: %d\n", gpu_try_launch("idle", row(1, 1, NULL), NO_ARGS));
    printf("late free: %d\n", gpu_try_free(leftover));
}

static void add_once(void) {
    gpu_open("arrays");
    leftover = new_line(0, 1);
    add(leftover, 7, NULL);
    expect_line(leftover, 7, 1, NULL);
}

// A handler registered before the driver starts runs after the driver's own.
static void late_calls(void) {
    atexit(use_gpu_late);
    add_once();
    exit(7);
}

static atomic_uint launches;

// Each launch has a new shape, so a recorder wants them all. Errors are expected during the exit.
static void *launch_for_ever(void *unused) {
    long amount = 1;
    unsigned count = COUNT;
    gpu_select(0);
    for (;; launches++) {
        GpuShape shape = row(1, 1 + launches % 1024, NULL);
        gpu_try_launch("add", shape, ARGS(ARG(leftover), ARG(amount), ARG(count)));
        gpu_try_wait(NULL);
    }
    return unused;
}

static void exit_while_launching(void) {
    pthread_t thread;
    add_once();
    CHECK(pthread_create(&thread, NULL, launch_for_ever, NULL) == 0);
    while (launches < 3) sched_yield();
    exit(7);
}

SCENARIOS({"fault", fault}, {"near-fault", near_fault}, {"handshake", handshake},
          {"endless", endless}, {"killed", killed}, {"late-calls", late_calls},
          {"exit-while-launching", exit_while_launching})

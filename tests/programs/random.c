// A random sequence of calls on several threads and streams, which a seed decides.
//
// Each thread has its own arrays, all of the form `first + i`, and works out what they must hold.
// It logs the answer to each wrong call, and the amount and the result of each addition.
#include <pthread.h>
#include <stdlib.h>

#include "arrays.h"

enum { THREADS = 3, STREAMS = 3, ARRAYS = 4, GRAPHS = 2, MOST_STEPS = 5, CALLS = 60 };

// An addition to the array `to`, or a copy to it from another or from the host.
typedef struct {
    enum { ADD, COPY, WRITE } kind;
    int to, from;
    long value;
} Step;

typedef struct {
    unsigned seed;
    long serial;
    FILE *log;
    GpuStream streams[STREAMS];
    struct {
        long *data, first;
        // The stream that used it last.
        GpuStream stream;
    } arrays[ARRAYS];
    struct {
        GpuGraph graph;
        Step steps[MOST_STEPS];
        int count;
    } graphs[GRAPHS];
    // `1000 * (index + 1) + i`, in pinned memory.
    long *sources[2];
} Worker;

// Whether a runtime allows a call that waits during another thread's capture depends on timing, so
// those calls take this lock to read, and a capture takes it to write. Other calls take neither.
static pthread_rwlock_t capturing = PTHREAD_RWLOCK_INITIALIZER;

static int below(Worker *self, int limit) { return rand_r(&self->seed) % limit; }

static Step any_step(Worker *self, int has_kernels) {
    Step step = {.to = below(self, ARRAYS), .value = ++self->serial};
    int kind = has_kernels ? below(self, 5) : 4;
    step.kind = kind < 3 ? ADD : kind == 3 ? COPY : WRITE;
    step.from = (step.to + 1 + below(self, ARRAYS - 1)) % ARRAYS;
    if (step.kind == WRITE) step.from = below(self, 2);
    return step;
}

static void queue(Worker *self, Step step, GpuShape shape) {
    long *to = self->arrays[step.to].data, *from = self->arrays[step.from].data;
    unsigned count = COUNT;
    if (step.kind == ADD) apply("add", to, step.value, shape);
    if (step.kind == COPY) gpu_launch("copy", shape, ARGS(ARG(to), ARG(from), ARG(count)));
    if (step.kind == WRITE) gpu_queue_write(to, self->sources[step.from], BYTES, shape.stream);
}

static void move_to(Worker *self, int index, GpuStream stream) {
    if (self->arrays[index].stream != stream) gpu_order(stream, self->arrays[index].stream);
    self->arrays[index].stream = stream;
}

// Orders a step that is about to run in `stream`, and works out its result.
static void foresee(Worker *self, Step step, GpuStream stream) {
    long *first = &self->arrays[step.to].first;
    move_to(self, step.to, stream);
    if (step.kind == COPY) move_to(self, step.from, stream);
    if (step.kind == COPY) *first = self->arrays[step.from].first;
    if (step.kind == WRITE) *first = 1000 * (step.from + 1);
    if (step.kind == ADD) fprintf(self->log, "add %ld %ld\n", step.value, *first += step.value);
}

static void run_step(Worker *self, GpuStream stream) {
    Step step = any_step(self, 1);
    foresee(self, step, stream);
    queue(self, step, row(1 + below(self, 2), 32, stream));
}

// Its kernels have shapes of their own, so that some of them are selected.
static void make_graph(Worker *self, int index, GpuStream stream) {
    self->graphs[index].count = 1 + below(self, MOST_STEPS);
    pthread_rwlock_wrlock(&capturing);
    // HIP takes a wait for an event of a stream that is being captured for part of the capture.
    gpu_wait(stream);
    gpu_graph_begin(stream);
    for (int i = 0; i < self->graphs[index].count; i++) {
        Step step = self->graphs[index].steps[i] = any_step(self, gpu_graphs_hold_launches());
        queue(self, step, row(1 + below(self, 2), 64, stream));
    }
    self->graphs[index].graph = gpu_graph_end(stream);
    pthread_rwlock_unlock(&capturing);
}

static void run_graph(Worker *self, GpuStream stream) {
    int index = below(self, GRAPHS);
    if (!self->graphs[index].graph) make_graph(self, index, stream);
    for (int i = 0; i < self->graphs[index].count; i++) {
        foresee(self, self->graphs[index].steps[i], stream);
    }
    gpu_graph_launch(self->graphs[index].graph, stream);
}

static void check(Worker *self, int index) {
    long values[COUNT];
    gpu_wait(self->arrays[index].stream);
    gpu_read(values, self->arrays[index].data, BYTES);
    for (int i = 0; i < COUNT; i++) CHECK(values[i] == self->arrays[index].first + i);
    fprintf(self->log, "array %d starts at %ld\n", index, values[0]);
}

// Some are large enough for a mapping of their own.
static void allocate(Worker *self, int index) {
    size_t spare = below(self, 8) ? (size_t)below(self, 5000) : 2 * MIB;
    self->arrays[index].first = below(self, 100);
    self->arrays[index].data = put_line(gpu_alloc(BYTES + spare), self->arrays[index].first, 1);
    self->arrays[index].stream = self->streams[0];
}

static void replace(Worker *self, int index) {
    check(self, index);
    gpu_free(self->arrays[index].data);
    allocate(self, index);
    for (int i = 0; i < GRAPHS; i++) self->graphs[i].graph = NULL;
}

static int make_mistake(Worker *self, GpuStream stream) {
    void *buffer;
    switch (below(self, 6)) {
    case 0: return gpu_try_alloc(&buffer, (size_t)1 << 50);
    case 1: return gpu_try_free((void *)0x1000);
    case 2: return gpu_try_free(NULL);
    case 3: return gpu_try_launch("absent", row(1, 1, stream), NO_ARGS);
    case 4: return gpu_try_launch("idle", row(1, 4096, stream), NO_ARGS);
    default: return gpu_try_launch("idle", row(1, 0, stream), NO_ARGS);
    }
}

static void *work(void *argument) {
    Worker *self = argument;
    gpu_select(0);
    for (int call = 0; call < CALLS; call++) {
        GpuStream stream = self->streams[below(self, STREAMS)];
        int choice = below(self, 20), index = below(self, ARRAYS);
        if (choice < 8) {
            run_step(self, stream);
        } else if (choice < 13) {
            run_graph(self, stream);
        } else {
            pthread_rwlock_rdlock(&capturing);
            if (choice < 14) replace(self, index);
            else if (choice < 16) check(self, index);
            else if (choice < 17) gpu_free_ordered(gpu_alloc_ordered(BYTES, stream), stream);
            else fprintf(self->log, "status %d\n", make_mistake(self, stream));
            pthread_rwlock_unlock(&capturing);
        }
    }
    return NULL;
}

static void calls(void) {
    static Worker workers[THREADS];
    pthread_t threads[THREADS];
    char *logs[THREADS];
    size_t sizes[THREADS];
    gpu_open("arrays");
    for (int i = 0; i < THREADS; i++) {
        Worker *self = &workers[i];
        self->seed = THREADS * (unsigned)atoi(word(0)) + i;
        self->serial = 1000 * i;
        self->log = open_memstream(&logs[i], &sizes[i]);
        for (int j = 0; j < STREAMS; j++) self->streams[j] = gpu_stream();
        for (int j = 0; j < ARRAYS; j++) allocate(self, j);
        for (int j = 0; j < 2; j++) {
            make_line(self->sources[j] = gpu_alloc_pinned(BYTES), 1000 * (j + 1), 1);
        }
    }
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work, &workers[i]));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) {
        for (int j = 0; j < ARRAYS; j++) check(&workers[i], j);
        fclose(workers[i].log);
        fputs(logs[i], stdout);
    }
}

SCENARIOS({"calls", calls})

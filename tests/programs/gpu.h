// What a test program may ask of a GPU. Each vendor's folder implements it in gpu.c.
//
// A `gpu_try_` call returns the vendor's own error code, 0 for success. Any other call ends the
// program when it fails.
#pragma once

#include "program.h"

// A queue of work that waits for no other. NULL is the vendor's default queue.
typedef struct OpaqueStream *GpuStream;
typedef struct OpaqueGraph *GpuGraph;

// `shared_bytes` is for a kernel that is declared with AND_SHARED.
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    GpuStream stream;
} GpuShape;

typedef struct {
    void *value;
    size_t size;
} GpuArgument;

// Selects device 0, with the kernels of kernels/`module`.cu.
void gpu_open(const char *module);
int gpu_device_count(void);
// Makes a device the calling thread's. Every new thread starts with this.
void gpu_select(int ordinal);

int gpu_try_alloc(void **buffer, size_t bytes);
int gpu_try_free(void *buffer);
void *gpu_alloc(size_t bytes);
void gpu_free(void *buffer);
// Both the host and kernels can use managed and pinned memory.
void *gpu_alloc_managed(size_t bytes);
void *gpu_alloc_pinned(size_t bytes);
void gpu_free_pinned(void *buffer);
void *gpu_alloc_ordered(size_t bytes, GpuStream stream);
void gpu_free_ordered(void *buffer, GpuStream stream);
void *gpu_global(const char *name);

// These three have finished when they return.
void gpu_write(void *to, const void *from, size_t bytes);
void gpu_read(void *to, const void *from, size_t bytes);
void gpu_fill(void *to, unsigned char byte, size_t bytes);

GpuStream gpu_stream(void);
// Ends the program as UNSUPPORTED, unless kernels on two new streams can run at once.
void gpu_needs_concurrency(void);
void gpu_queue_write(void *to, const void *pinned, size_t bytes, GpuStream stream);
// Later work in `waiter` waits for what `awaited` holds now.
void gpu_order(GpuStream waiter, GpuStream awaited);
int gpu_try_wait(GpuStream stream);
void gpu_wait(GpuStream stream);

// `arguments` ends with a NULL value.
int gpu_try_launch(const char *kernel, GpuShape shape, const GpuArgument *arguments);
void gpu_launch(const char *kernel, GpuShape shape, const GpuArgument *arguments);

// Between these two the stream's work goes into a graph. Any other call stays allowed.
void gpu_graph_begin(GpuStream stream);
GpuGraph gpu_graph_end(GpuStream stream);
void gpu_graph_launch(GpuGraph graph, GpuStream stream);
// False for a runtime that runs launches at once, and leaves them out of the graph.
int gpu_graphs_hold_launches(void);

#define ARG(variable) {&(variable), sizeof(variable)}
#define ARGS(...) ((GpuArgument[]){__VA_ARGS__, {NULL, 0}})
#define NO_ARGS ((GpuArgument[]){{NULL, 0}})

static inline GpuShape row(unsigned blocks, unsigned threads, GpuStream stream) {
    return (GpuShape){{blocks, 1, 1}, {threads, 1, 1}, 0, stream};
}

enum { MAX_ARGUMENTS = 8 };

// Fills `values` with the arguments' addresses and returns it, or NULL if there are none.
static inline void **values_of(const GpuArgument *arguments, void *values[MAX_ARGUMENTS]) {
    for (int i = 0; arguments[i].value; i++) {
        CHECK(i < MAX_ARGUMENTS);
        values[i] = arguments[i].value;
    }
    return arguments[0].value ? values : NULL;
}

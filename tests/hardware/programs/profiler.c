// Lists the kernels that CUPTI sees in this process. CUPTI calls back from threads of its own and
// from inside launches, where Python's lock cannot safely be taken.

#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define BUFFER_BYTES (1 << 20)
#define CALL(name, ...) check(#name, ((__typeof__(name) *)find(#name))(__VA_ARGS__))

static void *cupti;
static FILE *list;

static void *find(const char *name) {
    void *function = dlsym(cupti, name);
    if (!function) {
        fprintf(stderr, "CUPTI lacks %s\n", name);
        _Exit(1);
    }
    return function;
}

// False at the end of a buffer. Any error ends the process, since the list would be short.
static int check(const char *name, CUptiResult result) {
    if (result != CUPTI_SUCCESS && result != CUPTI_ERROR_MAX_LIMIT_REACHED) {
        fprintf(stderr, "%s gave CUPTI error %d\n", name, result);
        _Exit(1);
    }
    return result == CUPTI_SUCCESS;
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = calloc(1, BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t used) {
    (void)size;
    CUpti_Activity *record = NULL;
    while (used && CALL(cuptiActivityGetNextRecord, buffer, used, &record)) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
        // These fields lie at the same offsets in versions 8 to 10, which CUDA 12 and 13.0 use.
        CUpti_ActivityKernel10 *it = (CUpti_ActivityKernel10 *)record;
        fprintf(list, "%d %d %d %d %d %d %u %s\n", it->gridX, it->gridY, it->gridZ, it->blockX,
                it->blockY, it->blockZ, it->graphId, it->name);
    }
    size_t dropped = 0;
    CALL(cuptiActivityGetNumDroppedRecords, context, stream, &dropped);
    if (dropped) {
        fprintf(stderr, "CUPTI dropped %zu records\n", dropped);
        _Exit(1);
    }
    free(buffer);
}

// From here on, `path` gets a line for each kernel: its grid, block, graph and name.
void start_profiling(void *library, const char *path) {
    cupti = library;
    if (!(list = fopen(path, "we"))) {
        perror(path);
        _Exit(1);
    }
    CALL(cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
    CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

// The caller has waited for its kernels.
void stop_profiling(void) {
    CALL(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    CALL(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    fflush(list);
}

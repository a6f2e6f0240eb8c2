// An ordinary program on NVIDIA's runtime. It checks each kernel's result, and prints a line for it
// that starts with the kernel's name.

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#ifdef __CUDACC_RDC__
__device__ unsigned biased_square(unsigned x);
#else
#include "functions.cu"
#endif

#define CHECK(call) check(call, #call)

constexpr unsigned BLOCK = 256, GRID = 16, COUNT = BLOCK * GRID;
constexpr size_t BYTES = COUNT * sizeof(unsigned);
// Over the 48 KiB that a kernel gets without setting an attribute.
constexpr unsigned SHARED_WORDS = 15000;

struct View {
    char tag;
    unsigned *data;
};

__constant__ unsigned weights[4];
__device__ unsigned calls;
__device__ unsigned *remembered;
__device__ unsigned (*operation)(unsigned) = biased_square;

static __device__ unsigned element() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void scale_in_place(unsigned *data, unsigned factor) { data[element()] *= factor; }

template <unsigned Step> __global__ void add_through_struct(View view) {
    view.data[element()] += Step + view.tag;
}

__global__ void use_symbols() {
    remembered[element()] *= weights[element() % 4];
    atomicAdd(&calls, 1);
}

__global__ void call_directly(unsigned *data) { data[element()] = biased_square(data[element()]); }

__global__ void call_by_pointer(unsigned *data) { data[element()] = operation(data[element()]); }

__global__ void reverse_in_shared(unsigned *data) {
    extern __shared__ unsigned staged[];
    staged[SHARED_WORDS - 1 - threadIdx.x] = data[element()];
    __syncthreads();
    data[element()] = staged[SHARED_WORDS - BLOCK + threadIdx.x];
}

__global__ void negate_on_thread(unsigned *data) { data[element()] = ~data[element()]; }

static void check(cudaError_t status, const char *call) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
    exit(1);
}

// Fills a new buffer with 0, 1, 2..., launches on `stream`, and compares with `expected`.
template <typename Launch, typename Expected>
static void run(const char *name, cudaStream_t stream, Launch launch, Expected expected) {
    std::vector<unsigned> values(COUNT);
    for (unsigned i = 0; i < COUNT; i++) values[i] = i;
    unsigned *data;
    CHECK(cudaMalloc(&data, BYTES));
    CHECK(cudaMemcpyAsync(data, values.data(), BYTES, cudaMemcpyHostToDevice, stream));
    launch(data);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpyAsync(values.data(), data, BYTES, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaFree(data));

    unsigned long sum = 0;
    for (unsigned i = 0; i < COUNT; i++) {
        if (values[i] != expected(i)) {
            fprintf(stderr, "%s: element %u is %u, not %u\n", name, i, values[i], expected(i));
            exit(1);
        }
        sum += values[i];
    }
    printf("%s %lu\n", name, sum);
}

static void run_with_symbols() {
    const unsigned values[4] = {2, 3, 4, 5};
    auto launch = [&](unsigned *data) {
        CHECK(cudaMemcpyToSymbol(weights, values, sizeof values));
        CHECK(cudaMemcpyToSymbol(remembered, &data, sizeof data));
        use_symbols<<<GRID, BLOCK>>>();
    };
    run("use_symbols", 0, launch, [&](unsigned i) { return i * values[i % 4]; });
    unsigned counted;
    CHECK(cudaMemcpyFromSymbol(&counted, calls, sizeof counted));
    if (counted != COUNT) {
        fprintf(stderr, "use_symbols: %u threads were counted, not %u\n", counted, COUNT);
        exit(1);
    }
}

static void run_with_attributes() {
    cudaLaunchConfig_t config = {};
    config.gridDim = GRID;
    config.blockDim = BLOCK;
    config.dynamicSmemBytes = SHARED_WORDS * sizeof(unsigned);
    CHECK(cudaStreamCreateWithFlags(&config.stream, cudaStreamNonBlocking));
    CHECK(cudaFuncSetAttribute(reverse_in_shared, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               config.dynamicSmemBytes));
    run("reverse_in_shared", config.stream,
        [&](unsigned *data) { CHECK(cudaLaunchKernelEx(&config, reverse_in_shared, data)); },
        [](unsigned i) { return i ^ (BLOCK - 1); });
    CHECK(cudaStreamDestroy(config.stream));
}

int main() {
    auto squared = [](unsigned i) { return i * i + 7; };
    run("scale_in_place", 0, [](unsigned *data) { scale_in_place<<<GRID, BLOCK>>>(data, 3); },
        [](unsigned i) { return 3 * i; });
    run("add_through_struct", 0,
        [](unsigned *data) { add_through_struct<10><<<GRID, BLOCK>>>(View{1, data}); },
        [](unsigned i) { return i + 11; });
    run("call_directly", 0, [](unsigned *data) { call_directly<<<GRID, BLOCK>>>(data); }, squared);
    run("call_by_pointer", 0, [](unsigned *data) { call_by_pointer<<<GRID, BLOCK>>>(data); },
        squared);
    run_with_attributes();
    std::thread([] {
        run("negate_on_thread", 0, [](unsigned *data) { negate_on_thread<<<GRID, BLOCK>>>(data); },
            [](unsigned i) { return ~i; });
    }).join();
    run_with_symbols();
}

// Scenes for the tests of the simulated device. The first argument names the one to play.
#include <hip/hip_runtime.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define REQUIRE(test) \
    do { \
        if (!(test)) { \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, #test); \
            std::exit(1); \
        } \
    } while (0)
#define OK(call) REQUIRE((call) == hipSuccess)

constexpr size_t MIB = 1 << 20;

__global__ void count_up(int* out) { out[blockIdx.x * 64 + threadIdx.x] += blockIdx.x * 64 + threadIdx.x; }
__global__ void greet(int number) { printf("kernel %d\n", number); }
__global__ void trap() { __builtin_trap(); }
__global__ void advance(volatile int* turn, int from) {
    while (*turn != from) {}
    *turn = from + 1;
}

static int* on_device(size_t bytes) {
    int* memory;
    OK(hipMalloc(&memory, bytes));
    return memory;
}

static volatile int* pinned_zero() {
    int* memory;
    OK(hipHostMalloc(&memory, sizeof *memory));
    *memory = 0;
    return memory;
}

static int read_back(const int* address) {
    int value;
    OK(hipMemcpy(&value, address, sizeof value, hipMemcpyDeviceToHost));
    return value;
}

static void exercise(int* memory) {
    std::vector<int> host(640, 7);
    OK(hipMemcpy(memory, host.data(), 640 * 4, hipMemcpyHostToDevice));
    OK(hipMemset(memory, 0, 320 * 4));
    count_up<<<10, 64>>>(memory);
    OK(hipMemcpy(host.data(), memory, 640 * 4, hipMemcpyDeviceToHost));
    for (int i = 0; i < 640; i++) REQUIRE(host[i] == (i < 320 ? i : i + 7));
}

// Maps 2 MiB at a fixed address, with the given access for device 0.
static int* map_fixed(hipMemAccessFlags flags) {
    void *wanted = (void*)0x3b0000000000, *address;
    hipMemLocation device{hipMemLocationTypeDevice, 0};
    // ROCm 6 has another order of fields than these headers.
    struct {
        int type, handle_type;
        hipMemLocation location;
        void* win32;
        size_t flags;
    } properties{1, 0, device, nullptr, 0};
    hipMemAccessDesc access{device, flags};
    hipMemGenericAllocationHandle_t handle;
    OK(hipMemAddressReserve(&address, 2 * MIB, 0, wanted, 0));
    REQUIRE(address == wanted);
    OK(hipMemCreate(&handle, 2 * MIB, (hipMemAllocationProp*)&properties, 0));
    OK(hipMemMap(address, 2 * MIB, 0, handle, 0));
    OK(hipMemSetAccess(address, 2 * MIB, &access, 1));
    OK(hipMemRelease(handle));
    return (int*)address;
}

static void run_on(int* memory) {
    count_up<<<1, 64>>>(memory);
    OK(hipDeviceSynchronize());
}

static const std::map<std::string, void (*)()> SCENES = {
    {"compute", [] { exercise(on_device(MIB)); }},
    {"describe", [] {
         int count;
         OK(hipGetDeviceCount(&count));
         for (int device = 0; device < count; device++) {
             hipDeviceProp_t about;
             OK(hipGetDeviceProperties(&about, device));
             std::printf("%s, %.6s, bus %d\n", about.name, about.gcnArchName, about.pciBusID);
         }
     }},
    {"host-reads", [] {
         int* memory = on_device(MIB);
         exercise(memory);
         std::printf("%d\n", *(volatile int*)(memory + 5));
     }},
    {"fresh", [] {
         int* memory = on_device(4096 * MIB);
         for (size_t at : {size_t(0), 512 * MIB, 1024 * MIB - 1}) REQUIRE(read_back(memory + at) != 0);
         rusage usage;
         REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0 && size_t(usage.ru_maxrss) < 1024 * 1024);
         std::printf("%p\n", (void*)memory);
     }},
    {"device-limit", [] {
         void *first = on_device(160 * MIB), *second;
         REQUIRE(hipMalloc(&second, 160 * MIB) == hipErrorOutOfMemory);
         OK(hipFree(first));
         OK(hipMalloc(&second, 160 * MIB));
     }},
    {"host-limit", [] {
         void *first, *second;
         OK(hipHostMalloc(&first, 160 * MIB));
         REQUIRE(hipHostMalloc(&second, 160 * MIB) == hipErrorOutOfMemory);
         OK(hipHostFree(first));
         OK(hipHostMalloc(&second, 160 * MIB));
     }},
    {"latency", [] {
         volatile int* turn = pinned_zero();
         advance<<<1, 1>>>(turn, 0);
         OK(hipDeviceSynchronize());
         auto launched = std::chrono::steady_clock::now();
         advance<<<1, 1>>>(turn, 1);
         OK(hipDeviceSynchronize());
         std::printf("%ld", (std::chrono::steady_clock::now() - launched) / std::chrono::microseconds(1));
     }},
    {"take-turns", [] {
         volatile int* turn = pinned_zero();
         hipStream_t streams[2];
         for (hipStream_t& stream : streams) OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
         advance<<<1, 1, 0, streams[0]>>>(turn, 3);
         advance<<<1, 1, 0, streams[1]>>>(turn, 0);
         advance<<<1, 1, 0, streams[1]>>>(turn, 2);
         while (*turn != 1) usleep(100);
         on_device(64 * MIB);
         *turn = 2;
         OK(hipDeviceSynchronize());
         REQUIRE(*turn == 4);
     }},
    {"time", [] {
         hipEvent_t start, end;
         float elapsed;
         int* memory = on_device(MIB);
         OK(hipEventCreate(&start));
         OK(hipEventCreate(&end));
         OK(hipEventRecord(start));
         count_up<<<10, 64>>>(memory);
         OK(hipEventRecord(end));
         OK(hipEventSynchronize(end));
         OK(hipEventElapsedTime(&elapsed, start, end));
         REQUIRE(elapsed > 0);
     }},
    {"greet", [] {
         greet<<<1, 1>>>(42);
         OK(hipDeviceSynchronize());
     }},
    {"stray", [] { run_on((int*)0x123456010); }},
    {"pageable", [] { run_on(new int[MIB]); }},
    {"trap", [] {
         trap<<<1, 1>>>();
         OK(hipDeviceSynchronize());
     }},
    {"mapped", [] { exercise(map_fixed(hipMemAccessFlagsProtReadWrite)); }},
    {"read-only", [] { run_on(map_fixed(hipMemAccessFlagsProtRead)); }},
    {"unmapped", [] {
         int* memory = map_fixed(hipMemAccessFlagsProtReadWrite);
         OK(hipMemUnmap(memory, 2 * MIB));
         run_on(memory);
     }},
    {"peer", [] {
         OK(hipSetDevice(1));
         OK(hipDeviceEnablePeerAccess(0, 0));
         int* own = on_device(MIB);
         OK(hipSetDevice(0));
         int* other = on_device(MIB);
         OK(hipSetDevice(1));
         exercise(other);
         OK(hipMemcpyPeer(own, 1, other, 0, 400));
         REQUIRE(read_back(own + 99) == 99);
     }},
    {"stranger", [] {
         int* other = on_device(MIB);
         OK(hipSetDevice(1));
         run_on(other);
     }},
    {"fork", [] {
         int *memory = on_device(MIB), status;
         exercise(memory);
         if (fork() == 0) _exit(hipMalloc(&memory, 64 * MIB) == hipSuccess);
         REQUIRE(wait(&status) > 0 && status == 0);
         exercise(memory);
     }},
};

int main(int count, char** arguments) {
    REQUIRE(count == 2);
    const rlimit no_core{0, 0};
    REQUIRE(setrlimit(RLIMIT_CORE, &no_core) == 0);
    // A scene that hangs must fail.
    alarm(60);
    SCENES.at(arguments[1])();
}

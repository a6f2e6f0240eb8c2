// One computation, built both as a kernel and as a host program that writes what the kernel must.
// Each result is three words: its line here, its tolerance in units of the last place, and its bits.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>

#ifdef __CUDACC__
#define FUNCTION __device__
#define METHOD __device__
#define OUTLINED __device__ __noinline__
#define CONSTANT __constant__
#define EITHER(device, host) (device)
#else
#define FUNCTION static
#define METHOD
#define OUTLINED static
#define CONSTANT static
#define EITHER(device, host) (host)
#endif

constexpr int THREADS = 128, WORDS = 3 * 256;

template <class To, class From> FUNCTION To cast(From from) {
    To to{};
    memcpy((void *)&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

struct Results {
    uint64_t *next;

    // NaNs have other payloads on the host.
    template <class T> METHOD void put(int line, int tolerance, T value) {
        *next++ = line;
        *next++ = tolerance;
        *next++ = value != value ? ~0ull : cast<uint64_t>(value);
    }
};
#define EXACT(value) out.put(__LINE__, 0, value)
#define NEAR(value) out.put(__LINE__, 8, value)

#define IN_MODE(mode, value)                                                                       \
    ({                                                                                             \
        fesetround(mode);                                                                          \
        volatile auto result = value;                                                              \
        fesetround(FE_TONEAREST);                                                                  \
        +result;                                                                                   \
    })
#define ROUNDED(intrinsic, arguments, host)                                                        \
    EXACT(EITHER(intrinsic##_rn arguments, IN_MODE(FE_TONEAREST, host)));                          \
    EXACT(EITHER(intrinsic##_rz arguments, IN_MODE(FE_TOWARDZERO, host)));                         \
    EXACT(EITHER(intrinsic##_rd arguments, IN_MODE(FE_DOWNWARD, host)));                           \
    EXACT(EITHER(intrinsic##_ru arguments, IN_MODE(FE_UPWARD, host)))

template <class T> FUNCTION void integers(Results &out, T a, T b) {
    int count = b & (8 * sizeof(T) - 1);
    T divisor = b == 0 || b == T(-1) ? 3 : b;
    EXACT(T(uint64_t(a) * b + a - (~a ^ (b | 5))));
    EXACT(T(a / divisor));
    EXACT(T(a % divisor));
    EXACT(T(a / 7));
    EXACT(T(a >> count));
    EXACT(T(uint64_t(a) << count));
    EXACT(a < b ? a : b);
    EXACT(int64_t(a));
}

FUNCTION void bits(Results &out, uint64_t a, uint64_t b) {
    EXACT(EITHER(__popcll(a), __builtin_popcountll(a)));
    EXACT(EITHER(__clz(a), uint32_t(a) ? __builtin_clz(a) : 32));
    EXACT(EITHER(__ffsll(a), __builtin_ffsll(a)));
    EXACT(EITHER(__byte_perm(a, 0, 0x0123), __builtin_bswap32(a)));
    EXACT(uint64_t(__int128(int64_t(a)) * int64_t(b) >> 64));
    EXACT(uint64_t(((unsigned __int128)a << 64 | b) / (b | 1) >> 3));
}

FUNCTION void floats(Results &out, uint64_t a, float x, float y, double u, double v) {
    ROUNDED(__fadd, (x, y), x + y);
    ROUNDED(__fmul, (x, y), x * y);
    ROUNDED(__fdiv, (x, y), x / y);
    ROUNDED(__fmaf, (x, y, x), fmaf(x, y, x));
    ROUNDED(__fsqrt, (x), sqrtf(x));
    ROUNDED(__frcp, (x), 1 / x);
    ROUNDED(__dsub, (u, v), u - v);
    ROUNDED(__dmul, (u, v), u * v);
    ROUNDED(__ddiv, (u, v), u / v);
    ROUNDED(__fma, (u, v, u), fma(u, v, u));
    ROUNDED(__dsqrt, (u), sqrt(u));
    ROUNDED(__double2float, (u), float(u));
    ROUNDED(__int2float, (int(a)), float(int(a)));
    ROUNDED(__ll2float, (int64_t(a)), float(int64_t(a)));
    ROUNDED(__ll2double, (int64_t(a)), double(int64_t(a)));
    EXACT(floorf(x));
    EXACT(rint(u));
    EXACT(fabs(u) < 1e18 ? int64_t(u) : 0);
    EXACT((x < y) + 2 * !(u >= v) + 4 * (x != y));
    EXACT(fmodf(x, y));
    NEAR(sinf(x));
    NEAR(expf(x));
    NEAR(powf(x, y));
    NEAR(tanhf(x));
    NEAR(cos(u));
    NEAR(log(u));
    NEAR(atan2(u, v));
    NEAR(cbrt(u));
}

// NVIDIA's headers implement these in software for the host.
FUNCTION void halves(Results &out, uint64_t a, float x, float y, double u) {
    __half g = __float2half_rn(x), h = __float2half_rz(y);
    EXACT(g);
    EXACT(h);
    EXACT(__float2half_rd(x));
    EXACT(__double2half(u));
    EXACT(__int2half_ru(int(a) >> 14));
    EXACT(__half2float(cast<__half>(a)));
    EXACT(__half2int_rz(g));
    EXACT(__hadd_rn(g, h));
    EXACT(__high2half(__hmul2_rn(__halves2half2(h, g), __floats2half2_rn(x, y))));
    EXACT(__hlt(g, h));
    EXACT(__float2bfloat16_rz(x));
    EXACT(__hmul_rn(__float2bfloat16_rn(x), __float2bfloat16_rn(y)));
}

struct Mixed {
    char tag;
    double weight;
    short parts[5];
};

OUTLINED Mixed rotate(Mixed mixed, int by) {
    mixed.tag += mixed.parts[by % 5];
    mixed.weight *= 2;
    return mixed;
}

OUTLINED uint64_t fibonacci(int n, uint64_t *calls) {
    uint64_t own = 0;
    uint64_t sum = n < 2 ? n : fibonacci(n - 1, &own) + fibonacci(n - 2, &own);
    *calls += own + 1;
    return sum;
}

OUTLINED uint64_t twice(uint64_t a) { return 2 * a; }
OUTLINED uint64_t square(uint64_t a) { return a * a; }
FUNCTION uint64_t (*operations[])(uint64_t) = {twice, square};
CONSTANT short primes[] = {2, 3, -5, 7, 11};

struct Shape {
    METHOD virtual int corners() const { return 0; }
};
struct Triangle : Shape {
    METHOD int corners() const override { return 3; }
};
OUTLINED int corners(const Shape *shape) { return shape->corners(); }

FUNCTION void calls(Results &out, uint64_t a, uint64_t b) {
    uint64_t count = 0;
    EXACT(fibonacci(a % 7, &count));
    EXACT(count);
    Mixed mixed = rotate({1, 1.5, {short(a), 2, short(b), 4, 5}}, b % 64);
    EXACT(mixed.tag + mixed.weight + mixed.parts[a % 5]);
    EXACT(operations[b % 2](a) + primes[a % 5]);
    Shape circle;
    Triangle triangle;
    EXACT(corners(a % 2 ? &circle : &triangle));
}

FUNCTION uint64_t scramble(uint64_t seed) {
    for (int round = 0; round < 3; round++) seed = (seed ^ seed >> 29) * 0x9e3779b97f4a7c15 + 1;
    return seed ^ seed >> 32;
}

CONSTANT double edges[] = {0.0, -0.0, 1.0, 2.5, 1e-40, 1e-310, 65520.0, -3e38, INFINITY, NAN};

// Edge cases, numbers of like size, or any bits at all.
template <class T> FUNCTION T number(uint64_t seed) {
    int kind = seed >> 62;
    return kind == 0 ? T(edges[seed % 10]) : kind == 1 ? cast<T>(seed) : T(int(seed) / 3e8);
}

FUNCTION void compute(uint64_t *words, int thread) {
    Results out{words + thread * WORDS};
    uint64_t s = scramble(thread), t = scramble(s);
    uint64_t a = thread % 4 ? s : int64_t(s) >> (t % 64), b = thread % 3 ? t : int64_t(t) >> 61;
    integers<int8_t>(out, a, b);
    integers<int16_t>(out, a, b);
    integers<uint16_t>(out, a, b);
    integers<int32_t>(out, a, b);
    integers<uint32_t>(out, a, b);
    integers<int64_t>(out, a, b);
    integers<uint64_t>(out, a, b);
    bits(out, a, b);
    floats(out, a, number<float>(s), number<float>(t), number<double>(s), number<double>(t));
    halves(out, a, number<float>(s), number<float>(t), number<double>(s));
    calls(out, a, b);
}

#ifdef __CUDACC__
extern "C" __global__ void portable(uint64_t *words) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread < THREADS) compute(words, thread);
}
#else
int main() {
    static uint64_t words[THREADS * WORDS];
    for (int thread = 0; thread < THREADS; thread++) compute(words, thread);
    return fwrite(words, sizeof words, 1, stdout) != 1;
}
#endif

// Functions of three 64-bit words, which the host and the device must agree on.
// Those named near_ give a double that may differ slightly.
#pragma once

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long;
using i64 = long;
using f16 = _Float16;
using u16x2 = u16 __attribute__((ext_vector_type(2)));
using i16x2 = i16 __attribute__((ext_vector_type(2)));
using f16x2 = f16 __attribute__((ext_vector_type(2)));
using f32x2 = float __attribute__((ext_vector_type(2)));
using u32x8 = u32 __attribute__((ext_vector_type(8)));

// The low bytes of a word as a T.
template <class T> constexpr T as(u64 word) {
    T value{};
    __builtin_memcpy(&value, &word, sizeof value);
    return value;
}

template <class T> constexpr u64 raw(T value) {
    u64 word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    return word;
}

// All NaNs count as one.
template <class T> constexpr u64 bits(T value) { return value != value ? 1 : raw(value); }
template <class T> constexpr u64 both(T pair) { return bits(pair[0]) << 32 | bits(pair[1]); }
template <class T> constexpr T least(T a, T b) { return a < b ? a : b; }
template <class T> constexpr T most(T a, T b) { return a < b ? b : a; }

template <class T> constexpr u64 order(T a, T b) {
    return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a > b) << 4 | !(a >= b) << 5;
}

template <class To, class From> constexpr To within(From value, double low, double high) {
    return value > low && value < high ? To(value) : To(7);
}

template <class T> constexpr T element(u64 a, u64 b, u64 c) {
    u32x8 table = {u32(a), u32(b), u32(a >> 32), u32(b >> 32), 4, 5, u32(a ^ b), u32(a + b)};
    table[c >> 3 & 7] = 99;
    return table[c & 7];
}

constexpr u64 collatz(u64 value, u64 steps) {
    for (; steps > 0 && value != 1; steps--) value = value & 1 ? 3 * value + 1 : value / 2;
    return value + steps;
}

#define S(x) as<float>(x)
#define D(x) as<double>(x)
#define H(x) as<f16>(x)
// Between 0 and 8.
#define SMALL(T, x) (T(u32(x) % 8000 + 1) / 1000)

#define EXPRESSIONS(X)                                                                             \
    X(add64, (a + b) ^ (a - c))                                                                    \
    X(multiply64, a * b + c)                                                                       \
    X(multiply_high, u64((unsigned __int128)a * b >> 64))                                          \
    X(divide64, a / (b | 1) + c % (a | 1))                                                         \
    X(divide_signed64, i64(a) / (i64(b) >> 1 << 2 | 2))                                            \
    X(shift64, a << (c & 63) ^ b >> (c & 63) ^ i64(a) >> (b & 63))                                 \
    X(order64, order(a, b) << 8 | order<i64>(a, b))                                                \
    X(count64, __builtin_popcountl(a) | __builtin_clzl(b | 1) << 8 | __builtin_ffsl(c) << 16)      \
    X(logic64, (a & ~b) + (b | ~c) + ~(a ^ c) + ~(a & c) + ~(b | c))                               \
    X(reverse, __builtin_bitreverse64(a) + __builtin_bswap32(b) + __builtin_bitreverse32(c))       \
    X(multiply32, u32(a) * u32(b) + u32(c))                                                        \
    X(widen32, i64(i32(a)) * i32(b) + i64(c))                                                      \
    X(multiply24, (a & 0xffffff) * (b & 0xffffff) + (i32(a << 8) >> 8) * i16(c))                   \
    X(divide32, u32(a) / (u32(b) | 1) + i32(c) % (i32(a) << 2 | 2))                                \
    X(shift32, (u32(a) << (c & 31) | u32(b)) + (i32(b) >> (c & 31)) + (u32(a) >> (b & 31)))        \
    X(rotate32, __builtin_rotateleft32(a, b))                                                      \
    X(fields, (u32(a) >> 5 & 0x7ff) + (i32(b << 7) >> 19) + ((u32(a) & c) | (u32(b) & ~c)))        \
    X(order32, order<u32>(a, b) << 8 | order<i32>(a, b) | order<i32>(c, -300) << 16)               \
    X(extremes32, least<i32>(least<i32>(a, b), c) ^ most<u32>(most<u32>(a, b), c))                 \
    X(median32, most(least(i32(a), 900), -40) + most(i32(b), -i32(b)))                             \
    X(saturate32, (u32(a) > u32(b) ? u32(a) - u32(b) : 0) ^ least<u64>(u64(u32(a)) + u32(c), ~0u)) \
    X(bytes, u8(a >> 8) * u8(b >> 16) + i8(c >> 24) + i16(a >> 16) + (u16(b >> 16) ^ u8(c)))       \
    X(shorts, u16(u16(a) * u16(b) + u16(c)) | u64(u16(i16(a) >> (b & 15))) << 16)                  \
    X(order16, order<u16>(a, b) << 8 | order<i16>(a, b) | u64(u16(least<i16>(a, c))) << 16)        \
    X(packed16, raw(as<u16x2>(a) * as<u16x2>(b).yx + as<u16x2>(c) - as<u16x2>(b)))                 \
    X(packed_shift, raw(as<i16x2>(a) >> (as<i16x2>(b) & 15) ^ as<i16x2>(c) << 3))                  \
    X(indexed, element<u64>(a, b, c))                                                              \
    X(loop, collatz(a, b & 63))                                                                    \
    X(sum_f32, bits(S(a) + S(b)) << 32 | bits(S(c) - __builtin_fabsf(S(a))))                       \
    X(product_f32, bits(S(a) * -S(b)) << 32 | bits(__builtin_fmaf(S(a), S(b), S(c))))              \
    X(divide_f32, bits(S(a) / S(b)))                                                               \
    X(order_f32, order(S(a), S(b)) | __builtin_isfinite(S(c)) << 8 | __builtin_isinf(S(c)) << 9)   \
    X(round_f32, bits(__builtin_floorf(S(a))) << 32 | bits(__builtin_rintf(S(b))))                 \
    X(scale_f32, bits(ldexpf(S(a), i8(b))) << 32 | bits(__builtin_truncf(S(c))))                   \
    X(packed_f32, both(as<f32x2>(a) * as<f32x2>(b).yx - as<f32x2>(c) + 2.0f))                      \
    X(from_integer, bits(float(a)) ^ bits(float(i32(b))) << 32 ^ bits(double(i64(c))))             \
    X(to_integer, within<i32>(S(a), -2e9, 2e9) ^ within<u64>(D(b), 0, 1e19))                       \
    X(convert, bits(double(S(a))) ^ bits(float(D(b))) ^ bits(float(u8(c >> 8))) << 32)             \
    X(sum_f64, bits(D(a) + D(b) * -D(c)))                                                          \
    X(fma_f64, bits(__builtin_fma(D(a), D(b), D(c))) ^ bits(__builtin_ceil(D(a))))                 \
    X(divide_f64, bits(D(a) / D(b)))                                                               \
    X(scale_f64, bits(ldexp(D(a), i16(b) / 16)))                                                   \
    X(order_f64, order(D(a), D(b)) | __builtin_isnormal(D(c)) << 8)                                \
    X(sum_f16, bits<f16>(H(a) + H(b)) << 16 | bits<f16>(H(a) * H(c)) | order(H(b), H(c)) << 32)    \
    X(convert_f16, bits(f16(S(a))) << 32 | bits(__builtin_fmaf(H(b), H(b >> 16), S(c))))           \
    X(packed_f16, both(as<f16x2>(a) * as<f16x2>(b).yx) ^ both(as<f16x2>(a) - as<f16x2>(c)) << 16)  \
    X(near_f32, raw<double>(expf(SMALL(float, a)) + sqrtf(SMALL(float, b)) + logf(u16(c) + 1)))    \
    X(near_sine, raw<double>(3 + sinf(SMALL(float, a)) + tanhf(SMALL(float, b))))                  \
    X(near_f64, raw(exp(SMALL(double, a)) + sqrt(SMALL(double, b)) + log(u16(c) + 1.0)))

// Compares the memory after the launch with what it should be, and looks for new NaNs in it.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "repro.h"

// A window, and the rest of an element that starts in it.
enum { ROOM = WINDOW + 16 };
// krec guesses what type a launch wrote for each piece of this size.
enum { CHUNK = 64 << 10 };

static uint8_t output[ROOM], prologue[ROOM], recorded[ROOM], expected[ROOM];

// Its value, and its place among the values of its type. Neighbours differ by one, and -0 is +0.
typedef struct {
    double value;
    __int128 rank;
} Element;

static uint64_t bits_of(const Type *type, const uint8_t *bytes) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, type->size);
    return bits;
}

static uint64_t sign_of(const Type *type) { return UINT64_C(1) << (8 * type->size - 1); }

static uint64_t infinity_of(const Type *type) {
    return sign_of(type) - (UINT64_C(1) << type->fraction_bits);
}

static Element element(const Type *type, const uint8_t *bytes) {
    uint64_t bits = bits_of(type, bytes), sign = bits & sign_of(type), magnitude = bits - sign;
    if (type->encoding == UNSIGNED) return (Element){bits, bits};
    if (type->encoding == SIGNED)
        return (Element){(int64_t)(magnitude - sign), (__int128)magnitude - sign};
    uint64_t one = UINT64_C(1) << type->fraction_bits;
    int exponent = magnitude / one;
    double value = ldexp(magnitude % one + (exponent ? one : 0),
                         MAX(exponent, 1) - type->bias - type->fraction_bits);
    if (type->encoding == FLOAT && magnitude >= infinity_of(type))
        value = magnitude == infinity_of(type) ? INFINITY : NAN;
    if (type->encoding == FLOAT_NO_INFINITY && magnitude == sign_of(type) - 1) value = NAN;
    if (type->encoding == FLOAT_NO_NEGATIVE_ZERO && sign && !magnitude) value = NAN;
    return sign ? (Element){-value, -(__int128)magnitude} : (Element){value, magnitude};
}

static bool is_tolerated(const Span *span, const uint8_t *right_bytes, const uint8_t *got_bytes) {
    if (!span->tolerant) return false;
    Element right = element(span->type, right_bytes), got = element(span->type, got_bytes);
    if (!isfinite(right.value) || !isfinite(got.value))
        return right.value == got.value || (isnan(right.value) && isnan(got.value));
    uint64_t steps = right.rank > got.rank ? right.rank - got.rank : got.rank - right.rank;
    double error = span->type->encoding >= FLOAT ? fabs(right.value - got.value) : (double)steps;
    return steps <= span->ulp || error <= span->atol + span->rtol * fabs(right.value);
}

// Counts the wrong elements of `span` that start in the window at `offset`. It shows the first
// of a region.
static void compare(const Region *region, const Span *span, uint64_t offset, uint64_t *wrong) {
    static const Type byte = {"byte", 1, UNSIGNED, 0, 0};
    const Type *type = span->type ? span->type : &byte;
    uint64_t at = span->start, end = MIN(span->end, offset + WINDOW);
    if (at < offset) at += (offset - at + type->size - 1) / type->size * type->size;
    for (; at < end; at += type->size) {
        const uint8_t *right = (span->expected ? expected : recorded) + (at - offset);
        const uint8_t *got = output + (at - offset);
        if (!memcmp(right, got, type->size) || is_tolerated(span, right, got)) continue;
        if (span->expected) observe(WRONG_RESULT);
        if ((*wrong)++) continue;
        say("%s: the %s at offset %" PRIu64 " is %.9g (0x%" PRIx64 "); %s: %.9g (0x%" PRIx64 ")",
            region->label, type->name, at, element(type, got).value, bits_of(type, got),
            span->expected ? "expected" : "recorded", element(type, right).value,
            bits_of(type, right));
    }
}

// A small negative integer reads as a negative NaN with a payload, so those do not count. In 16
// bits, where any noise may read as one, only the NaNs that hardware and frameworks make do.
static bool is_unwanted(const Type *type, uint64_t bits) {
    uint64_t sign = sign_of(type), infinity = infinity_of(type), quiet = infinity | infinity >> 1;
    if (launch.infinity) return (bits & ~sign) == infinity;
    if (type->size == 2) return bits == sign - 1 || (bits & ~sign) == quiet;
    return bits & sign ? bits == (sign | quiet) : bits > infinity;
}

static bool is_huge(const Type *type, const uint8_t *half) {
    uint64_t magnitude = bits_of(type, half) & ~sign_of(type);
    return magnitude >= 0x6000 && magnitude < infinity_of(type);
}

// Read as a 16-bit type, a quarter of an f32's low halves are huge, and hardly any of its high
// ones. Real 16-bit data has as many in either half.
static bool looks_like_f32(const Type *type, size_t start, size_t end) {
    size_t changed = 0, low = 0, high = 0;
    for (size_t at = start; at + 4 <= end; at += 4) {
        if (!memcmp(output + at, prologue + at, 4)) continue;
        changed++;
        low += is_huge(type, output + at);
        high += is_huge(type, output + at + 2);
    }
    return 8 * low >= changed && 8 * high < changed;
}

static void watch(const Region *region, uint64_t offset, size_t size, uint64_t *made) {
    const Type *type = launch.watched;
    bool is_f32 = false;
    for (size_t at = 0; at + type->size <= size; at += type->size) {
        if (type->size == 2 && at % CHUNK == 0)
            is_f32 = looks_like_f32(type, at, MIN(at + CHUNK, size));
        if (is_f32 && at % 4 == 0) continue;
        uint64_t bits = bits_of(type, output + at);
        if (bits == bits_of(type, prologue + at) || !is_unwanted(type, bits) || (*made)++) continue;
        say("%s: the %s at offset %" PRIu64 " became %s", region->label, type->name, offset + at,
            launch.infinity ? "infinite" : "NaN");
        observe(NON_FINITE);
    }
}

bool verify(void) {
    Extents before = open_extents(&launch.before), after = open_extents(&launch.after);
    Extents answers = open_extents(&launch.expected);
    bool same = true;
    EACH(region, launch.regions) {
        uint64_t wrong = 0, made = 0;
        for (uint64_t offset = 0; offset < region->size; offset += WINDOW) {
            size_t size = MIN(region->size - offset, ROOM);
            gpu_read(output, region->now + offset, size);
            overlay(&before, region, offset, memset(prologue, 0, size), size);
            overlay(&after, region, offset, memcpy(recorded, prologue, size), size);
            bool differs = memcmp(output, recorded, size);
            if (differs) undo_relocation(region->address + offset, output, recorded, size);
            if (launch.expected.name)
                overlay(&answers, region, offset, memset(expected, 0, size), size);
            EACH(span, region->spans)
                if (differs || span->expected) compare(region, span, offset, &wrong);
            if (launch.watched && memcmp(output, prologue, size))
                watch(region, offset, MIN(size, WINDOW), &made);
        }
        if (wrong) say("%s: elements that differ: %" PRIu64, region->label, wrong);
        if (made) say("%s: elements that are no longer finite: %" PRIu64, region->label, made);
        same &= !wrong;
    }
    return same;
}

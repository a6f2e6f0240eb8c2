// Finds device memory for the buffers: at their recorded addresses where those can be had.
//
// Buffers that must move do so in groups that keep their distances, so a pointer that lies between
// two of them stays right whichever it belongs to.
#include <inttypes.h>
#include <string.h>

#include "repro.h"

#define GIB (UINT64_C(1) << 30)
// Mappings closer than this share a reservation. A group moves by a multiple of it, so the low half
// of an address never changes.
#define NEAR (4 * GIB)
// Addresses that a process seldom uses, where groups go that must move.
#define ELSEWHERE UINT64_C(0x3b0000000000)

// What memory holds where no buffer lies.
enum { POISON = 0xcd };

// Recorded addresses that have memory behind them, and where those start now.
typedef struct {
    uint64_t start, end, now;
} Mapping;

static LIST(Mapping) mappings;

static uint64_t down(uint64_t address, uint64_t unit) { return address - address % unit; }
static uint64_t up(uint64_t address, uint64_t unit) { return down(address + unit - 1, unit); }

static uint64_t gap_after(const Mapping *low) { return low[1].start - low->end; }

static bool argument_points_after(const Mapping *low) {
    EACH(pointer, launch.pointers) {
        uint64_t address;
        memcpy(&address, launch.argument_bytes + pointer->offset, sizeof address);
        if (pointer->stray && address - low->end < gap_after(low)) return true;
    }
    return false;
}

static bool is_recorded(uint64_t start, uint64_t size) {
    EACH(mapping, mappings)
        if (mapping->start < start + size && start < mapping->end) return true;
    return false;
}

// Reserves addresses for a group, and writes how far it moves.
static bool reserve(uint64_t start, uint64_t end, bool relocate, uint64_t *shift) {
    static uint64_t taken = NEAR;
    uint64_t low = down(start, GIB);
    *shift = 0;
    // Drivers honour a large, round hint more readily.
    if (!relocate && (gpu_reserve(low, up(end, GIB) - low) || gpu_reserve(start, end - start)))
        return true;
    low = down(start, NEAR);
    uint64_t size = up(end, NEAR) - low;
    for (uint64_t terabyte = 1; terabyte <= 8; terabyte++) {
        uint64_t place = ELSEWHERE + (terabyte << 40) + taken;
        if (is_recorded(place, size) || !gpu_reserve(place, size)) continue;
        *shift = place - low;
        taken += size + NEAR;
        return true;
    }
    return false;
}

static void place_group(Mapping *first, Mapping *last, bool relocate) {
    bool can_map = gpu_granule();
    for (Mapping *one = first; one <= last; one++)
        can_map &= one->end - one->start <= gpu_largest_mapping();
    uint64_t shift;
    if (can_map && reserve(first->start, last->end, relocate, &shift)) {
        for (Mapping *one = first; one <= last; one++) {
            one->now = one->start + shift;
            gpu_map(one->now, one->end - one->start);
        }
        return;
    }
    // In a plain allocation a gap costs memory, so it is kept only where a pointer needs it.
    for (Mapping *top; first <= last;) {
        for (top = first; top < last && gap_after(top) <= GIB && argument_points_after(top);) top++;
        shift = gpu_allocate(top->end - first->start) - first->start;
        for (; first <= top; first++) first->now = first->start + shift;
    }
}

void place_buffers(bool relocate) {
    uint64_t unit = gpu_granule() ? gpu_granule() : 64 << 10;
    Mapping *last = NULL;
    mappings.items = allocate(launch.regions.count, sizeof(Mapping));
    EACH(buffer, launch.regions) {
        if (buffer->kind != BUFFER) break;
        if (!last || last->end <= down(buffer->address, unit)) {
            last = &mappings.items[mappings.count++];
            last->start = down(buffer->address, unit);
        }
        last->end = up(buffer->address + buffer->size, unit);
    }
    Mapping *first = mappings.items;
    EACH(top, mappings) {
        if (top < last && (gap_after(top) <= NEAR || argument_points_after(top))) continue;
        place_group(first, top, relocate);
        first = top + 1;
    }
    EACH(mapping, mappings) gpu_fill(mapping->now, POISON, mapping->end - mapping->start);
    Mapping *home = mappings.items;
    EACH(buffer, launch.regions) {
        if (buffer->kind != BUFFER) break;
        while (home->end <= buffer->address) home++;
        buffer->now = home->now + (buffer->address - home->start);
    }
}

// Says so if the poison between two recorded addresses has been written.
static bool was_written(const Mapping *mapping, uint64_t from, uint64_t to, const Region *near) {
    static uint8_t bytes[WINDOW];
    for (; from < to; from += WINDOW) {
        size_t size = MIN(to - from, WINDOW), at = 0;
        gpu_read(bytes, mapping->now + (from - mapping->start), size);
        while (at < size && bytes[at] == POISON) at++;
        if (at == size) continue;
        say("warning: the kernel wrote outside the buffers, first at byte %" PRId64
            " of %s, whose size is %" PRIu64,
            (int64_t)(from + at - near->address), near->label, near->size);
        return true;
    }
    return false;
}

void find_stray_write(void) {
    const Region *next = launch.regions.items, *end = next + launch.regions.count;
    EACH(mapping, mappings) {
        if (was_written(mapping, mapping->start, next->address, next)) return;
        for (bool more = true; more;) {
            const Region *buffer = next++;
            more = next < end && next->kind == BUFFER && next->address < mapping->end;
            uint64_t to = more ? next->address : mapping->end;
            if (was_written(mapping, buffer->address + buffer->size, to, buffer)) return;
        }
    }
}

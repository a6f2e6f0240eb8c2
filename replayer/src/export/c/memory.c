// Writes the memory from before the launch, and has pointers follow what has moved.
//
// Globals always move, and buffers do if their addresses cannot be had. Any aligned word that lies
// in a recorded region, or just past it, is taken for a pointer.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "repro.h"

// The recorded addresses from `start` to `start + size`, both included, now begin at `now`.
typedef struct {
    uint64_t start, size, now;
} Move;
typedef LIST(Move) Moves;

// Every buffer and global; and single values, such as the address of a function. Both are sorted.
static Moves regions, singles;
static uint64_t pointers_changed;

static uint64_t word(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static int by_start(const void *one, const void *other) {
    uint64_t low = ((const Move *)one)->start, high = ((const Move *)other)->start;
    return (low > high) - (low < high);
}

static void sort(Moves *moves) { qsort(moves->items, moves->count, sizeof(Move), by_start); }

// Changes `address` if one of `moves` covers it, and says whether one does.
static bool follow(const Moves *moves, uint64_t *address) {
    size_t low = 0, high = moves->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (moves->items[middle].start <= *address) low = middle + 1;
        else high = middle;
    }
    const Move *move = low ? &moves->items[low - 1] : NULL;
    if (!move || *address - move->start > move->size) return false;
    *address += move->now - move->start;
    return true;
}

uint64_t relocated(uint64_t address) {
    // On some GPUs the address of a function is a small offset, which any integer may equal.
    if (!follow(&regions, &address) && address >> 32) follow(&singles, &address);
    return address;
}

void undo_relocation(uint64_t address, uint8_t *bytes, const uint8_t *recorded, size_t size) {
    for (size_t at = -address % 8; at + 8 <= size; at += 8) {
        uint64_t then = word(recorded + at), now = word(bytes + at);
        if (now != then && (relocated(then) == now || (follow(&singles, &then) && then == now)))
            memcpy(bytes + at, recorded + at, 8);
    }
}

// Finds a global, and learns what the addresses that the loader wrote there have become.
static void find_global(Region *global, Extents *before) {
    size_t size;
    global->now = gpu_global(global, &size);
    if (size != global->size)
        stop(CANNOT_RUN, "%s has %zu bytes here, and had %" PRIu64, global->label, size,
             global->size);
    EACH(slot, global->loader_slots) {
        Move *move = &singles.items[singles.count];
        *move = (Move){0, 0, 0};
        overlay(before, global, *slot, (uint8_t *)&move->start, 8);
        gpu_read(&move->now, global->now + *slot, 8);
        singles.count += move->start != move->now;
    }
}

static void relocate_arguments(void) {
    Moves from_loader = singles;
    EACH(pointer, launch.pointers) {
        uint8_t *place = launch.argument_bytes + pointer->offset;
        uint64_t then = word(place), now = then;
        if (pointer->region) now += pointer->region->now - pointer->region->address;
        else follow(&from_loader, &now);
        if (now == then) continue;
        memcpy(place, &now, 8);
        // The kernel may store it, even if it lies in no region.
        singles.items[singles.count++] = (Move){then, 0, now};
        pointers_changed++;
    }
    sort(&singles);
}

static void write_window(const Region *region, uint64_t offset, size_t size, Extents *before) {
    static uint8_t bytes[WINDOW], loaded[WINDOW];
    memset(bytes, 0, size);
    if (!overlay(before, region, offset, bytes, size) && region->kind != GLOBAL) {
        gpu_fill(region->now + offset, 0, size);
        return;
    }
    for (size_t at = -(region->address + offset) % 8; at + 8 <= size; at += 8) {
        uint64_t now = relocated(word(bytes + at));
        pointers_changed += now != word(bytes + at);
        memcpy(bytes + at, &now, 8);
    }
    if (region->kind == GLOBAL) {
        gpu_read(loaded, region->now + offset, size);
        EACH(slot, region->loader_slots)
            for (uint64_t at = MAX(*slot, offset); at < MIN(*slot + 8, offset + size); at++)
                bytes[at - offset] = loaded[at - offset];
        // The loader may have put a constant in read-only memory.
        if (!memcmp(bytes, loaded, size)) return;
    }
    gpu_write(region->now + offset, bytes, size);
}

void restore_memory(void) {
    Extents before = open_extents(&launch.before), ahead = before;
    size_t most = launch.pointers.count;
    EACH(region, launch.regions) most += region->loader_slots.count;
    singles.items = allocate(most, sizeof(Move));
    regions.items = allocate(launch.regions.count, sizeof(Move));
    EACH(region, launch.regions) {
        if (region->kind == GLOBAL) find_global(region, &ahead);
        if (region->kind == ARRAY) region->now = gpu_allocate(region->size);
        else regions.items[regions.count++] = (Move){region->address, region->size, region->now};
    }
    sort(&regions);
    sort(&singles);
    relocate_arguments();
    EACH(region, launch.regions)
        for (uint64_t offset = 0; offset < region->size; offset += WINDOW)
            write_window(region, offset, MIN(region->size - offset, WINDOW), &before);
    if (pointers_changed)
        say("pointers changed to follow memory that moved: %" PRIu64, pointers_changed);
}

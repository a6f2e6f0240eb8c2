// Launches whose memory has to be found by following pointers.
#include <stdlib.h>

#include "arrays.h"
#include "kernels/parameters.h"

// A buffer this large shares no granule, so nothing but a pointer to it puts it in a capture.
static void *alone(void) {
    void *buffer = gpu_alloc(2 * MIB);
    gpu_fill(buffer, 0, 2 * MIB);
    return buffer;
}

// Four nodes in a buffer each, and a fifth buffer that nothing points to.
static void list(void) {
    enum { NODES = 4 };
    gpu_open("pointers");
    Node *nodes[NODES + 1] = {NULL}, node;
    for (int i = 0; i < NODES; i++) nodes[i] = (Node *)alone() + i;
    alone();
    for (int i = 0; i < NODES; i++)
        gpu_write(nodes[i], &(Node){i + 1, nodes[i + 1], NULL}, sizeof node);
    gpu_launch("total_list", row(1, 1, NULL), ARGS(ARG(nodes[0])));
    gpu_read(&node, nodes[NODES - 1], sizeof node);
    CHECK(node.value == 10 && node.previous == nodes[NODES - 2]);
}

static void in_struct(void) {
    gpu_open("pointers");
    // Static, so that its padding holds no scrap of an address from the stack.
    static Span span = {3, NULL, COUNT};
    span.data = new_line(0, 1);
    gpu_launch("add_span", row(2, 32, NULL), ARGS(ARG(span)));
    expect_line(span.data, 3, 1, NULL);
}

static void in_packed_struct(void) {
    gpu_open("pointers");
    PackedSpan span = {3, new_line(0, 1), COUNT};
    gpu_launch("add_packed_span", row(2, 32, NULL), ARGS(ARG(span)));
    expect_line(span.data, 3, 1, NULL);
}

static void add_to_section(long *section) {
    long start = 500;
    unsigned count = COUNT;
    size_t array = (size_t)section - (size_t)start * sizeof(long);
    gpu_launch("add_section", row(2, 32, NULL), ARGS(ARG(array), ARG(start), ARG(count)));
    expect_line(section, 5, 1, NULL);
}

// The argument lies before every buffer.
static void first_section(void) {
    gpu_open("pointers");
    add_to_section(new_line(0, 1));
}

// The argument may lie inside the small buffer that was allocated before.
static void section_after_neighbour(void) {
    gpu_open("pointers");
    new_line(7, 0);
    add_to_section(new_line(0, 1));
}

// The argument may lie in the gap between two large buffers.
static void section_after_gap(void) {
    gpu_open("pointers");
    alone();
    add_to_section(put_line(alone(), 0, 1));
}

static void keep(const void *pointer) {
    const void **slot = (const void **)new_line(0, 0), *kept;
    gpu_launch("keep_pointer", row(1, 1, NULL), ARGS(ARG(slot), ARG(pointer)));
    gpu_read(&kept, slot, sizeof kept);
    CHECK(kept == pointer);
    note("pointer", pointer);
}

static void interior(void) {
    gpu_open("arrays");
    keep((char *)alone() + 4096);
}

static void unknown(void) {
    gpu_open("arrays");
    keep(malloc(64));
}

static void freed(void) {
    gpu_open("arrays");
    new_line(0, 0);
    char *buffer = alone();
    gpu_free(buffer);
    keep(buffer + MIB);
}

static void wide(void) {
    _Static_assert(sizeof(Wide) == 320, "the size is the point");
    gpu_open("pointers");
    Wide wide = {.data = new_line(0, 0)};
    unsigned count = COUNT;
    long total = 0;
    for (int term = 0; term < TERMS; term++) {
        wide.terms[term] = 1000 + term;
        total += wide.terms[term] * (term + 1);
    }
    gpu_launch("number_from_terms", row(1, 32, NULL), ARGS(ARG(wide), ARG(count)));
    expect_line(wide.data, total, 1, NULL);
}

SCENARIOS({"list", list}, {"struct", in_struct}, {"packed-struct", in_packed_struct},
          {"first-section", first_section}, {"section-after-neighbour", section_after_neighbour},
          {"section-after-gap", section_after_gap}, {"interior", interior}, {"unknown", unknown},
          {"freed", freed}, {"wide", wide})

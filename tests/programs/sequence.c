// Several launches, for a recorder to choose among.
#include "arrays.h"

// Each comment gives the launch index, and the array's first element after the launch.
static void mixed(void) {
    gpu_open("arrays");
    long *data = new_line(20, 0);
    apply("number", data, 0, row(2, 32, NULL));                     // 0: 0
    add(data, 1, NULL);                                             // 1: 1
    add(data, 2, NULL);                                             // 2: 3
    apply("add", data, 3, row(4, 32, NULL));                        // 3: 6
    add(data, 4, NULL);                                             // 4: 10
    apply("_ZN4demo5scaleIlEEvPT_S1_j", data, 2, row(2, 32, NULL)); // 5: 20
    add(data, 5, NULL);                                             // 6: 25
    expect_line(data, 25, 2, NULL);
}

// After the first, each launch differs from it in one part of the shape, or in nothing.
static void shapes(void) {
    gpu_open("arrays");
    long *data = new_line(0, 1);
    const unsigned sizes[][3] = {
        {2, 32, 512}, {3, 32, 512}, {2, 64, 512}, {2, 32, 576}, {2, 32, 512}};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        GpuShape shape = row(sizes[i][0], sizes[i][1], NULL);
        shape.shared_bytes = sizes[i][2];
        apply("add_staged", data, 1, shape);
    }
    expect_line(data, 5, 1, NULL);
}

static void two_devices(void) {
    gpu_open("arrays");
    CHECK(gpu_device_count() >= 2);
    for (int device = 0; device < 2; device++) {
        gpu_select(device);
        long *data = new_line(0, 1);
        apply("add", data, 1, row(1 + (unsigned)device, 32, NULL));
        expect_line(data, 1, 1, NULL);
    }
}

SCENARIOS({"mixed", mixed}, {"shapes", shapes}, {"two-devices", two_devices})

// Launches the kernel of kernels/resources.cu.
#include "runtime.h"

static void relay(void) {
    gpu_open("resources");
    long *data = new_line(0, 1);
    apply("relay", data, 7, row(8, 128, NULL));
    expect_line(data, 7, 1, NULL);
}

SCENARIOS({"relay", relay})

// Marks a region by the vendor's profiler calls, whose names are its arguments.
#include <dlfcn.h>

#include "arrays.h"

static void call(const char *name) {
    int (*function)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, name);
    CHECK(function);
    printf("%s: %d\n", name, function());
}

// region START STOP: five launches that add 1, of which 1, 2 and 4 are profiled.
static void region(void) {
    gpu_open("arrays");
    long *data = new_line(0, 1);
    for (int launch = 0; launch < 5; launch++) {
        if (launch == 1 || launch == 4) call(word(0));
        if (launch == 3) call(word(1));
        add(data, 1, NULL);
    }
    expect_line(data, 5, 1, NULL);
}

SCENARIOS({"region", region})

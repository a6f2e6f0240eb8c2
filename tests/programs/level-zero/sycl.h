// What the two SYCL sources share.
#pragma once

#include <sycl/sycl.hpp>

extern "C" {
#include "program.h"
}

const sycl::nd_range<1> two_groups{64, 32};

// Covers 0..COUNT on any grid.
template <typename Body> void for_each(sycl::nd_item<1> item, Body body) {
    for (long i = item.get_global_id(0); i < COUNT; i += item.get_global_range(0)) body(i);
}

inline long *new_array(sycl::queue &queue) {
    long values[COUNT], *data = sycl::malloc_device<long>(COUNT, queue);
    make_line(values, 0, 1);
    queue.memcpy(data, values, BYTES).wait();
    return data;
}

inline void expect_line(sycl::queue &queue, const long *data, long first, long step) {
    long values[COUNT];
    queue.wait_and_throw();
    queue.memcpy(values, data, BYTES).wait();
    check_line(values, first, step);
}

void with_globals(sycl::queue &queue);

// A SYCL kernel with device globals. They are apart from the specialization constant, whose image
// is built once for each value.
#include "sycl.h"

namespace experimental = sycl::ext::oneapi::experimental;

class strided_globals;

// The first lies in the module. For the second, the module holds a pointer to device memory.
experimental::device_global<long,
                            decltype(experimental::properties{experimental::device_image_scope})>
    in_module;
experimental::device_global<long> behind_pointer;

void with_globals(sycl::queue &queue) {
    const long first = 60, step = 6;
    long *data = new_array(queue);
    queue.copy(&first, in_module).wait();
    queue.copy(&step, behind_pointer).wait();
    queue.parallel_for<strided_globals>(two_groups, [data](sycl::nd_item<1> item) {
        for_each(item, [&](long i) { data[i] = in_module.get() + behind_pointer.get() * data[i]; });
    });
    expect_line(queue, data, first, step);
}

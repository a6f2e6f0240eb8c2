// Kernels in SYCL. Each leaves a line of numbers in the first array that it is given.
#include "sycl.h"

class strided_device;
class strided_shared;
class strided_buffer;
class strided_constant;
class local_memory;
class printing;

static void on_device_memory(sycl::queue &queue, long first) {
    long *data = new_array(queue);
    queue.parallel_for<strided_device>(two_groups, [data, first](sycl::nd_item<1> item) {
        for_each(item, [&](long i) { data[i] += first; });
    });
    expect_line(queue, data, first, 1);
}

// The input is in device memory, and only shared memory holds its address.
static void on_shared_memory(sycl::queue &queue) {
    long *data = sycl::malloc_shared<long>(COUNT, queue);
    long **input = sycl::malloc_shared<long *>(1, queue);
    make_line(data, 20, 0);
    *input = new_array(queue);
    queue.parallel_for<strided_shared>(two_groups, [data, input](sycl::nd_item<1> item) {
        for_each(item, [&](long i) { data[i] += 2 * (*input)[i]; });
    });
    queue.wait_and_throw();
    check_line(data, 20, 2);
}

static void on_a_buffer(sycl::queue &queue) {
    long values[COUNT];
    make_line(values, 0, 3);
    {
        sycl::buffer<long> buffer(values, COUNT);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor data(buffer, handler);
            handler.parallel_for<strided_buffer>(two_groups, [data](sycl::nd_item<1> item) {
                for_each(item, [&](long i) { data[i] += 30; });
            });
        });
    }
    check_line(values, 30, 3);
}

constexpr sycl::specialization_id<long> chosen_step(-1);

static void with_a_constant(sycl::queue &queue, long step) {
    long *data = new_array(queue);
    queue.submit([&](sycl::handler &handler) {
        handler.set_specialization_constant<chosen_step>(step);
        handler.parallel_for<strided_constant>(
            two_groups, [data](sycl::nd_item<1> item, sycl::kernel_handler kernel) {
                long step = kernel.get_specialization_constant<chosen_step>();
                for_each(item, [&](long i) { data[i] *= step; });
            });
    });
    expect_line(queue, data, 0, step);
}

// One group reverses the array.
static void with_local_memory(sycl::queue &queue) {
    long *data = new_array(queue);
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<long> staged(COUNT, handler);
        handler.parallel_for<local_memory>(
            sycl::nd_range<1>{32, 32}, [data, staged](sycl::nd_item<1> item) {
                for_each(item, [&](long i) { staged[i] = data[i]; });
                sycl::group_barrier(item.get_group());
                for_each(item, [&](long i) { data[i] = staged[COUNT - 1 - i]; });
            });
    });
    expect_line(queue, data, COUNT - 1, -1);
}

static void features() {
    sycl::queue queue(sycl::gpu_selector_v);
    puts(queue.get_device().get_platform().get_info<sycl::info::platform::name>().c_str());
    on_device_memory(queue, 10);
    on_shared_memory(queue);
    on_a_buffer(queue);
    with_a_constant(queue, 4);
    with_a_constant(queue, 5);
    with_globals(queue);
    with_local_memory(queue);
}

// One launch on each driver's GPU, adding 10 on the first and 20 on the second.
static void each_driver() {
    long first = 0;
    for (const sycl::platform &platform : sycl::platform::get_platforms()) {
        sycl::queue queue(platform.get_devices().at(0), sycl::property::queue::in_order{});
        on_device_memory(queue, first += 10);
    }
}

static void print() {
    sycl::queue queue(sycl::gpu_selector_v);
    long *data = new_array(queue);
    queue.single_task<printing>([data] {
        sycl::ext::oneapi::experimental::printf("element 999 is %ld\n", data[999] *= 2);
    });
    queue.wait_and_throw();
}

SCENARIOS({"features", features}, {"print", print}, {"each-driver", each_driver})

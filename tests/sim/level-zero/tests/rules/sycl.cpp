// A SYCL program that uses what the adapters map to different Level Zero calls.
#include <cstdio>
#include <sycl/sycl.hpp>

namespace experimental = sycl::ext::oneapi::experimental;

constexpr sycl::specialization_id<int> factor{1};
experimental::device_global<int> bias;

int main() {
    constexpr int count = 256, group = 64;
    sycl::queue queue{sycl::gpu_selector_v, sycl::property::queue::in_order{}};
    int *data = sycl::malloc_device<int>(count, queue), five = 5, total = 0;
    queue.fill(data, 2, count);
    queue.copy(&five, bias);
    queue.submit([&](sycl::handler &handler) {
        handler.set_specialization_constant<factor>(3);
        sycl::local_accessor<int> tile(group, handler);
        handler.parallel_for(sycl::nd_range<1>(count, group), [=](sycl::nd_item<1> item,
                                                                  sycl::kernel_handler constants) {
            size_t place = item.get_local_id(0), index = item.get_global_id(0);
            tile[place] = data[index] * constants.get_specialization_constant<factor>() + place;
            sycl::group_barrier(item.get_group());
            data[index] = tile[group - 1 - place] + bias;
        });
    });
    queue.wait_and_throw();
    {
        sycl::queue unordered{queue.get_context(), queue.get_device()};
        sycl::buffer result(&total, sycl::range(1));
        unordered.submit([&](sycl::handler &handler) {
            sycl::accessor sum(result, handler);
            handler.single_task([=] {
                for (int i = 0; i < count; i++) sum[0] += data[i];
            });
        });
    }
    sycl::free(data, queue);
    std::printf("%s: %d\n", queue.get_device().get_info<sycl::info::device::name>().c_str(), total);
}

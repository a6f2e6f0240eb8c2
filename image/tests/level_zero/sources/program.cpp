#include <sycl/sycl.hpp>

namespace oneapi = sycl::ext::oneapi::experimental;

struct Pair { char tag; double weight; };

oneapi::device_global<int[4]> boxed;
oneapi::device_global<int[4], decltype(oneapi::properties(oneapi::device_image_scope))> in_place;
constexpr sycl::specialization_id<short> step(3);
constexpr sycl::specialization_id<bool> enabled(true);
constexpr sycl::specialization_id<Pair> pair(Pair{1, 2.0});

class Tuned;
class Capped;

void submit(sycl::queue &queue, int *out) {
    queue.submit([&](sycl::handler &handler) {
        handler.single_task<Tuned>([=](sycl::kernel_handler constants) {
            if (constants.get_specialization_constant<enabled>())
                in_place[1] += constants.get_specialization_constant<step>();
            *out = constants.get_specialization_constant<pair>().weight;
        });
    });
    queue.parallel_for<Capped>(sycl::nd_range<1>(64, 64),
                               oneapi::properties(oneapi::max_work_group_size<64>),
                               [=](sycl::nd_item<1>) { boxed[0] = 1; });
}

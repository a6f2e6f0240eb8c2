// What krec must say that it does not record. Each is done twice, before one plain launch.
#include "commands.h"

static long *data;

static void start(void) {
    gpu_open("arrays");
    data = new_line(0, 1);
}

// The array starts at `first` by now, and at 100 after this.
static void finish(long first) {
    expect_line(data, first, 1, NULL);
    add(data, 100 - first, NULL);
    expect_line(data, 100, 1, NULL);
}

static void multiple_kernels(void) {
    start();
    struct {
        uint32_t count;
        ze_group_count_t grid;
    } *plan = gpu_alloc_pinned(sizeof *plan);
    plan->count = 1, plan->grid = two_groups;
    ze_kernel_handle_t kernel = prepared("add", data, 1);
    for (int round = 0; round < 2; round++) {
        ZE(zeCommandListAppendLaunchMultipleKernelsIndirect(list_of(NULL), 1, &kernel, &plan->count,
                                                            &plan->grid, NULL, 0, NULL));
        gpu_wait(NULL);
    }
    finish(2);
}

// A device need not have images.
static void images(void) {
    start();
    ze_image_desc_t line = {.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                            .type = ZE_IMAGE_TYPE_1D,
                            .format = {ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_TYPE_UINT},
                            .width = 16,
                            .height = 1,
                            .depth = 1};
    ze_image_handle_t image;
    for (int round = 0; round < 2; round++)
        SHOW(zeImageCreate(current_context(), current_device(), &line, &image));
    finish(0);
}

static void number_in(ze_command_list_handle_t list) {
    append(list, prepared("number", data, 10));
    close_and_execute(list);
    execute(list);
    finish(10);
}

static void mutable_list(void) {
    ze_mutable_command_list_exp_desc_t mutable = {
        .stype = ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC};
    start();
    number_in(list_with(0, &mutable));
}

static void cloneable_list(void) {
    start();
    number_in(list_with(ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE, NULL));
}

SCENARIOS({"multiple-kernels", multiple_kernels}, {"images", images},
          {"mutable-list", mutable_list}, {"cloneable-list", cloneable_list})

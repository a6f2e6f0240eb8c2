// Launches that wait for an event, which the host signals only after it has submitted them.
//
// The first word of each scenario is the kind of list: `immediate` or `regular`.
#include "commands.h"

static long *data;
static ze_event_handle_t gate, done;

// Submits an addition of 7 to `data`, which waits for `gate` and signals `done`.
static void submit(void) {
    int is_regular = strcmp(word(0), "regular") == 0;
    ze_command_list_handle_t list = is_regular ? new_list() : immediate_on(compute_engine(1));
    gate = new_event(), done = new_event();
    ZE(zeCommandListAppendLaunchKernel(list, prepared("add", data, 7), &two_groups, done, 1,
                                       &gate));
    if (!is_regular) return;
    ZE(zeCommandListClose(list));
    ze_command_queue_handle_t queue = new_queue(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
    ZE(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
}

static void start(void) {
    gpu_open("arrays");
    needs_engines(2);
    data = new_line(-1, 0);
}

// The input is written while the launch waits.
static void late_input(void) {
    start();
    submit();
    put_line(data, 0, 1);
    ZE(zeEventHostSignal(gate));
    ZE(zeEventHostSynchronize(done, FOR_EVER));
    expect_line(data, 7, 1, NULL);
}

// A copy that waits for the launch blocks each engine that only copies, and a compute engine.
// Memory comes and goes meanwhile.
static void crowded(void) {
    enum { MOST = 16 };
    long *copies[MOST];
    ze_event_handle_t copied[MOST];
    ze_command_queue_desc_t engines[MOST];
    start();
    needs_engines(3);
    unsigned count = copy_engines(engines, MOST - 1);
    engines[count++] = compute_engine(2);
    submit();
    for (unsigned i = 0; i < count; i++) {
        copies[i] = gpu_alloc_pinned(BYTES), copied[i] = new_event();
        ZE(zeCommandListAppendMemoryCopy(immediate_on(engines[i]), copies[i], data, BYTES,
                                         copied[i], 1, &done));
    }
    for (size_t bytes = BYTES; bytes < 16 * MIB; bytes *= 8) {
        long *passing = put_line(gpu_alloc(bytes), 3, 3);
        expect_line(passing, 3, 3, NULL);
        ZE(zeMemFree(current_context(), passing));
    }
    put_line(data, 0, 1);
    ZE(zeEventHostSignal(gate));
    for (unsigned i = 0; i < count; i++) {
        ZE(zeEventHostSynchronize(copied[i], FOR_EVER));
        check_line(copies[i], 7, 1);
    }
}

// The program ends, and the launch has not run.
static void never_opened(void) {
    start();
    apply("number", data, 10, row(2, 32, NULL));
    expect_line(data, 10, 1, NULL);
    submit();
}

SCENARIOS({"late-input", late_input}, {"crowded", crowded}, {"never-opened", never_opened})

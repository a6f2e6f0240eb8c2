// Graphs and their instances, in the ways that only Level Zero has.
#include "commands.h"

static ze_command_list_handle_t capturing(void) {
    ze_command_list_handle_t list = immediate_on(compute_engine(0));
    LATER(zeCommandListBeginGraphCaptureExt, list, NULL);
    return list;
}

static ze_graph_handle_t captured(ze_command_list_handle_t list) {
    ze_graph_handle_t graph;
    LATER(zeCommandListEndGraphCaptureExt, list, NULL, &graph);
    return graph;
}

static ze_executable_graph_handle_t instance_of(ze_graph_handle_t graph) {
    ze_executable_graph_handle_t executable;
    LATER(zeGraphInstantiateExt, graph, NULL, &executable);
    return executable;
}

static void run(ze_command_list_handle_t list, ze_executable_graph_handle_t executable) {
    LATER(zeCommandListAppendGraphExt, list, executable, NULL, NULL, 0, NULL);
    ZE(zeCommandListHostSynchronize(list, FOR_EVER));
}

// The second launch draws another list into the capture, by waiting for the first.
static void forked(void) {
    gpu_open("arrays");
    long *data = new_line(0, 1);
    ze_event_handle_t fork = new_event(), join = new_event();
    ze_command_list_handle_t side = immediate_on(compute_engine(1)), list = capturing();
    ze_kernel_handle_t add = prepared("add", data, 1);
    ZE(zeCommandListAppendLaunchKernel(list, add, &two_groups, fork, 0, NULL));
    ZE(zeCommandListAppendLaunchKernel(side, aim(add, data, 10), &two_groups, join, 1, &fork));
    ZE(zeCommandListAppendLaunchKernel(list, aim(add, data, 100), &two_groups, NULL, 1, &join));
    run(list, instance_of(captured(list)));
    expect_line(data, 111, 1, NULL);
}

// Two instances outlive their source, and the second outlives the first.
static void several(void) {
    gpu_open("arrays");
    long *data = new_line(0, 1);
    ze_command_list_handle_t other = immediate_on(compute_engine(0)), list = capturing();
    append(list, prepared("add", data, 7));
    ze_graph_handle_t graph = captured(list);
    ze_executable_graph_handle_t first = instance_of(graph), second = instance_of(graph);
    LATER(zeGraphDestroyExt, graph);
    run(list, first);
    run(other, second);
    LATER(zeExecutableGraphDestroyExt, first);
    run(list, second);
    LATER(zeExecutableGraphDestroyExt, second);
    expect_line(data, 21, 1, NULL);
}

// One instance is held behind an event while the other runs to its end.
static void overtaken(void) {
    gpu_open("arrays");
    needs_engines(2);
    long *data = new_line(0, 1);
    ze_command_list_handle_t other = immediate_on(compute_engine(1)), list = capturing();
    append(list, prepared("add", data, 7));
    ze_graph_handle_t graph = captured(list);
    ze_event_handle_t gate = new_event();
    LATER(zeCommandListAppendGraphExt, other, instance_of(graph), NULL, NULL, 1, &gate);
    run(list, instance_of(graph));
    ZE(zeEventHostSignal(gate));
    ZE(zeCommandListHostSynchronize(other, FOR_EVER));
    expect_line(data, 14, 1, NULL);
}

SCENARIOS({"forked", forked}, {"several", several}, {"overtaken", overtaken})

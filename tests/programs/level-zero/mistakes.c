// Calls that break a rule, and that the harness must therefore object to.
#include "commands.h"

// The validation layer refuses this.
static void null_pointer(void) {
    gpu_open(NULL);
    CHECK(zeDeviceGetProperties(current_device(), NULL) != ZE_RESULT_SUCCESS);
}

// Only the driver can know this.
static void open_list(void) {
    gpu_open(NULL);
    ze_command_list_handle_t list = new_list();
    zeCommandQueueExecuteCommandLists(new_queue(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS), 1, &list,
                                      NULL);
}

SCENARIOS({"null-pointer", null_pointer}, {"open-list", open_list})

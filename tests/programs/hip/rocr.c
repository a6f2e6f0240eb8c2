// Uses ROCr without HIP, as LLVM's OpenMP offload does.
#include <hsa/hsa.h>

#include "program.h"

static hsa_status_t keep_gpu(hsa_agent_t agent, void *gpu) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type) == HSA_STATUS_SUCCESS);
    if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
    *(hsa_agent_t *)gpu = agent;
    return HSA_STATUS_INFO_BREAK;
}

static void two_queues(void) {
    hsa_agent_t gpu;
    CHECK(hsa_init() == HSA_STATUS_SUCCESS);
    CHECK(hsa_iterate_agents(keep_gpu, &gpu) == HSA_STATUS_INFO_BREAK);
    for (int round = 0; round < 2; round++) {
        hsa_queue_t *queue;
        CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX,
                               &queue) == HSA_STATUS_SUCCESS);
        printf("a queue of %u packets\n", queue->size);
    }
}

SCENARIOS({"two-queues", two_queues})

// Experiments for the hardware suite, on what only a real driver can say. Each prints JSON.
#include <stdlib.h>

#include "commands.h"

#define GIB (1024 * MIB)
#define SECOND 1000000000

static const char *json(int condition) { return condition ? "true" : "false"; }

static void device(void) {
    ze_device_properties_t chip = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    ze_driver_properties_t driver = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    ze_api_version_t api;
    gpu_open(NULL);
    ZE(zeDeviceGetProperties(current_device(), &chip));
    ZE(zeDriverGetProperties(current_driver(), &driver));
    ZE(zeDriverGetApiVersion(current_driver(), &api));
    printf("\"%s (id %#x, driver %u.%u.%u, API %u.%u, 1 of %d)\"\n", chip.name, chip.deviceId,
           driver.driverVersion >> 24, driver.driverVersion >> 16 & 0xff,
           driver.driverVersion & 0xffff, ZE_MAJOR_VERSION(api), ZE_MINOR_VERSION(api),
           gpu_device_count());
}

static size_t page_for(size_t bytes) {
    size_t page;
    ZE(zeVirtualMemQueryPageSize(current_context(), current_device(), bytes, &page));
    return page;
}

// hint ADDRESS BYTES
static void hint(void) {
    void *wanted = (void *)strtoul(word(0), NULL, 0), *given = NULL;
    gpu_open(NULL);
    size_t granularity = page_for(2 * MIB);
    ze_result_t result =
        zeVirtualMemReserve(current_context(), wanted, strtoul(word(1), NULL, 0), &given);
    printf("{\"granted\": %s, \"granularity\": %zu, \"instead\": [",
           json(!result && given == wanted), granularity);
    if (!result) printf("\"%p\"", given);
    puts("]}");
}

static void page_sizes(void) {
    const size_t sizes[] = {4096, 64 << 10, MIB, 2 * MIB, 6 * MIB, 64 * MIB, GIB, 8 * GIB};
    gpu_open(NULL);
    for (size_t i = 0; i < LENGTH(sizes); i++)
        printf("%s[%zu, %zu]", i ? ", " : "[", sizes[i], page_for(sizes[i]));
    puts("]");
}

// Whether a copy on `engine` ends while a list on the first compute engine waits for the host.
static int copies_meanwhile(ze_command_queue_desc_t engine) {
    long *from = new_line(0, 1), *to = gpu_alloc_pinned(BYTES);
    ze_event_handle_t gate = new_event(), copied = new_event();
    ze_command_list_handle_t copier = immediate_on(engine);
    ZE(zeCommandListAppendBarrier(list_of(NULL), NULL, 1, &gate));
    ZE(zeCommandListAppendMemoryCopy(copier, to, from, BYTES, copied, 0, NULL));
    ze_result_t meanwhile = zeEventHostSynchronize(copied, SECOND);
    ZE(zeEventHostSignal(gate));
    ZE(zeEventHostSynchronize(copied, FOR_EVER));
    gpu_wait(NULL);
    return meanwhile == ZE_RESULT_SUCCESS;
}

static void engines(void) {
    ze_command_queue_desc_t all[32];
    gpu_open(NULL);
    unsigned computing = 0;
    while (computing < 8 && compute_engine(computing).index == computing)
        all[computing] = compute_engine(computing), computing++;
    unsigned count = computing + copy_engines(all + computing, LENGTH(all) - computing);
    for (unsigned i = 0; i < count; i++) {
        printf("%s{\"group\": %u, \"index\": %u, \"computes\": %s, \"free\": %s}", i ? ", " : "[",
               all[i].ordinal, all[i].index, json(i < computing), json(copies_meanwhile(all[i])));
    }
    puts("]");
}

// A kernel writes 2 TiB past its array.
static void fault(void) {
    gpu_open("trouble");
    long *data = new_line(0, 0), stride = 1L << 38;
    gpu_launch("scatter", row(1, 2, NULL), ARGS(ARG(data), ARG(stride)));
    int waited = gpu_try_wait(NULL);
    printf("{\"wait\": %d, \"status\": %d}\n", waited, zeDeviceGetStatus(current_device()));
}

// Where each kind of memory lies, and whether a kernel is given a pointer unchanged.
static void addresses(void) {
    gpu_open("arrays");
    void *slot = gpu_alloc(BYTES), *kept;
    gpu_launch("keep_pointer", row(1, 1, NULL), ARGS(ARG(slot), ARG(slot)));
    gpu_read(&kept, slot, sizeof kept);
    ze_module_handle_t module = load_module("globals", "-ze-take-global-address");
    void *global;
    ZE(zeModuleGetGlobalPointer(module, "bias", NULL, &global));
    printf(
        "{\"unchanged\": %s, \"device\": %zu, \"shared\": %zu, \"host\": %zu, \"global\": %zu}\n",
        json(kept == slot), (size_t)slot, (size_t)gpu_alloc_managed(BYTES),
        (size_t)gpu_alloc_pinned(BYTES), (size_t)global);
}

SCENARIOS({"device", device}, {"hint", hint}, {"page-sizes", page_sizes}, {"engines", engines},
          {"fault", fault}, {"addresses", addresses})

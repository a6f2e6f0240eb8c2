// Scenes about modules.
#include "props.h"

static ze_module_property_flags_t flags_of(ze_module_handle_t module) {
    ze_module_properties_t *found = DESC(module_properties, MODULE_PROPERTIES);
    OK(zeModuleGetProperties(module, found));
    return found->flags;
}

SCENE(each_module_has_its_own_variables) {
    int *data = on_host(4), *first, *second;
    size_t size;
    ze_module_handle_t plain = new_module("kernels.spv", NULL);
    ze_module_handle_t one = new_module("kernels.spv", "-g -ze-take-global-address");
    ze_module_handle_t two = new_module("kernels.spv", "-cl-take-global-address");
    FAILS(UNSUPPORTED_FEATURE, zeModuleGetGlobalPointer(plain, "counter", &size, (void **)&first));
    FAILS(INVALID_GLOBAL_NAME, zeModuleGetGlobalPointer(one, "count", &size, (void **)&first));
    OK(zeModuleGetGlobalPointer(one, "counter", &size, (void **)&first));
    OK(zeModuleGetGlobalPointer(two, "counter", &size, (void **)&second));
    ze_kernel_handle_t kernel = new_kernel(one, "count", data, 2);
    OK(launch(now, kernel, 1));
    CHECK(size == 4 && *data == 42 && peek(first) == 42 && peek(second) == 40);
    WRONG(INVALID_SIZE, zeCommandListAppendMemoryCopy(now, &size, first, 5, NULL, 0, NULL));
    WRONG(HANDLE_OBJECT_IN_USE, zeModuleDestroy(one));
    OK(zeKernelDestroy(kernel));
    OK(zeModuleDestroy(one));
}

SCENE(imports_are_linked_at_creation_or_later) {
    int *data = on_host(4);
    ze_module_handle_t modules[] = {new_module("importer.spv", NULL),
                                    new_module("exporter.spv", "-library-compilation")};
    ze_kernel_handle_t kernel;
    CHECK(flags_of(modules[0]) == ZE_MODULE_PROPERTY_FLAG_IMPORTS && !flags_of(modules[1]));
    FAILS(
        INVALID_MODULE_UNLINKED,
        zeKernelCreate(modules[0], DESC(kernel_desc, KERNEL_DESC, .pKernelName = "use"), &kernel));
    FAILS(MODULE_LINK_FAILURE, zeModuleDynamicLink(1, modules, NULL));
    OK(zeModuleDynamicLink(2, modules, NULL));
    OK(launch(now, new_kernel(modules[0], "use", data, 5), 1));
    CHECK(*data == 15 && !flags_of(modules[0]));

    size_t sizes[2];
    const uint8_t *images[] = {read_image("importer.spv", &sizes[0]),
                               read_image("exporter.spv", &sizes[1])};
    const void *both = DESC(module_program_exp_desc, MODULE_PROGRAM_EXP_DESC, .count = 2,
                            .inputSizes = sizes, .pInputModules = images);
    OK(zeModuleCreate(context, device,
                      DESC(module_desc, MODULE_DESC, .pNext = both, .inputSize = sizes[0],
                           .pInputModule = images[0]),
                      modules, NULL));
    OK(launch(now, new_kernel(modules[0], "use", data, 6), 1));
    CHECK(*data == 18);
}

SCENE(a_bad_image_is_refused_with_a_log) {
    ze_module_desc_t *wanted = DESC(module_desc, MODULE_DESC, .format = ZE_MODULE_FORMAT_NATIVE);
    ze_module_handle_t module;
    ze_module_build_log_handle_t log;
    char text[100];
    wanted->pInputModule = read_image("kernels.spv", &wanted->inputSize);
    FAILS(INVALID_NATIVE_BINARY, zeModuleCreate(context, device, wanted, &module, NULL));
    wanted->format = ZE_MODULE_FORMAT_IL_SPIRV, wanted->pInputModule += 4, wanted->inputSize -= 4;
    FAILS(MODULE_BUILD_FAILURE, zeModuleCreate(context, device, wanted, &module, &log));
    OK(zeModuleBuildLogGetString(log, &(size_t){sizeof text}, text));
    CHECK(strstr(text, "not SPIR-V"));
}

SCENE(zebin) {
    int *data = on_host(4);
    OK(launch(now, new_kernel(new_module("kernels.zebin", NULL), "number", data, 11), 1));
    CHECK(*data == 11);
}

SCENE(module_alone) {
    new_module("kernels.spv", NULL);
    char line[4096], loaded = 0;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        loaded |= strstr(line, "libintelocl") != NULL;
    puts(loaded ? "OpenCL" : "no OpenCL");
}

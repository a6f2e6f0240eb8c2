// What the scenes share: one context on the first device, and short ways to use it.
#pragma once

#define _GNU_SOURCE
#include <dlfcn.h>
#include <level_zero/ze_ddi_common.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB (KIB << 10)
#define FOREVER UINT64_MAX
#define A_WHILE 20000000

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (printf("%s:%d: %s\n", __FILE__, __LINE__, #condition), fflush(stdout), _exit(1)))
#define GIVES(result, call) CHECK((call) == ZE_RESULT_##result)
#define OK(call) GIVES(SUCCESS, call)
#define FAILS(error, call) GIVES(ERROR_##error, call)
// A call that must be complained of. The harness compares these lines with the complaints.
#define WRONG(error, call) (puts("wrong: " #call), FAILS(error, call))
#define DESC(type, STYPE, ...) (&(ze_##type##_t){.stype = ZE_STRUCTURE_TYPE_##STYPE, __VA_ARGS__})

// Declares a scene, which runs if the program's argument is its name.
#define SCENE(name)                                                                                \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void offer_##name(int n, char **words) {                   \
        if (n > 1 && strcmp(words[1], #name) == 0) scene = name;                                   \
    }                                                                                              \
    static void name(void)

extern void (*scene)(void);
extern ze_driver_handle_t driver;
extern ze_device_handle_t device;
extern ze_context_handle_t context;
// A synchronous immediate list on the last compute engine.
extern ze_command_list_handle_t now;

void open_device(unsigned driver_index, unsigned device_index);
void *read_image(const char *name, size_t *size);
ze_module_handle_t new_module(const char *image, const char *flags);
// A kernel whose arguments are an address and an int. Without a module it is from kernels.cl.
ze_kernel_handle_t new_kernel(ze_module_handle_t module, const char *name, const void *data,
                              int value);
ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel, unsigned groups);
ze_command_queue_handle_t new_queue(unsigned ordinal);
ze_command_list_handle_t new_list(unsigned ordinal, ze_command_list_flags_t flags);
ze_command_list_handle_t new_immediate(unsigned ordinal, unsigned index,
                                       ze_command_queue_flags_t flags);
ze_event_handle_t new_event(ze_event_pool_flags_t flags, const void *extension);
ze_physical_mem_handle_t new_physical(size_t size);
int *on_device(size_t size);
int *on_host(size_t size);
ze_result_t copy(ze_command_list_handle_t list, void *to, const void *from, size_t size);
int peek(const int *address);
int host_can_read(const void *address);

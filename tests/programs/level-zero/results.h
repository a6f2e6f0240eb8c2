// What a program does with the result of a Level Zero call.
#pragma once

#include <dlfcn.h>
#include <level_zero/ze_api.h>
#include <string.h>
#include <unistd.h>

#include "program.h"

#define FOR_EVER UINT64_MAX

// Ends the program unless the call succeeds.
#define ZE(call) check_result(call, #call)
// For a call that may fail. The note keeps the harness from taking that for a complaint.
#define MAY_FAIL(call) note_failure(call, #call)
// Prints a call's result, which must be the same with and without krec.
#define SHOW(call) printf("%s: %#x\n", #call, MAY_FAIL(call))

// Calls a function that an old loader lacks.
#define LATER(name, ...)                                                                           \
    ({                                                                                             \
        typeof(name) *found = dlsym(RTLD_DEFAULT, #name);                                          \
        check_result(found ? found(__VA_ARGS__) : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, #name);     \
        ZE_RESULT_SUCCESS;                                                                         \
    })

static inline void check_result(ze_result_t result, const char *call) {
    if (result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE ||
        result == ZE_RESULT_ERROR_UNSUPPORTED_VERSION) {
        fprintf(stderr, "the driver lacks %.*s\n", (int)strcspn(call, "("), call);
        _exit(UNSUPPORTED);
    }
    if (result != ZE_RESULT_SUCCESS) fail("%s gave error %#x", call, result);
}

static inline ze_result_t note_failure(ze_result_t result, const char *call) {
    if (result != ZE_RESULT_SUCCESS)
        fprintf(stderr, "program note %.*s=%u\n", (int)strcspn(call, "("), call, result);
    return result;
}

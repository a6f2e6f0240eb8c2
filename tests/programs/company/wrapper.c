// Another preloaded tool. It wraps an allocation and a launch, and prints each call that it sees.
//
// WRAPPER_FINDS says where it finds the real functions: `next`, or in the driver's `handle`. Built
// with WRAPS_DLSYM it also wraps dlsym and CUDA's resolver, and takes its own dlsym from libc.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "names.h"

// Enough words for either call, in registers and on the stack.
typedef int Call(long, long, long, long, long, long, long, long, long, long, long);
typedef void *LookUp(void *, const char *);

static LookUp *real_dlsym(void) {
#ifdef WRAPS_DLSYM
    return (LookUp *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#else
    return dlsym;
#endif
}

static Call *real(const char *name) {
    const char *where = getenv("WRAPPER_FINDS");
    void *handle = where && !strcmp(where, "next") ? RTLD_NEXT : dlopen(DRIVER, RTLD_NOW);
    Call *found = (Call *)real_dlsym()(handle, name);
    if (!found) abort();
    return found;
}

#define WRAP(name)                                                                                 \
    int name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,       \
             long k) {                                                                             \
        dprintf(1, "the tool saw %s\n", QUOTED(name));                                             \
        return real(QUOTED(name))(a, b, c, d, e, f, g, h, i, j, k);                                \
    }

WRAP(ALLOCATE)
WRAP(LAUNCH)

#ifdef WRAPS_DLSYM
static int resolve(const char *name, void **found, long version, long flags, long status) {
    Call *resolver = real("cuGetProcAddress_v2");
    int result = resolver((long)name, (long)found, version, flags, status, 0, 0, 0, 0, 0, 0);
    if (*found == (void *)real(QUOTED(ALLOCATE))) *found = (void *)ALLOCATE;
    if (*found == (void *)real(QUOTED(LAUNCH))) *found = (void *)LAUNCH;
    return result;
}

void *dlsym(void *handle, const char *name) {
    if (!strcmp(name, QUOTED(ALLOCATE))) return (void *)ALLOCATE;
    if (!strcmp(name, QUOTED(LAUNCH))) return (void *)LAUNCH;
    if (!strcmp(name, "cuGetProcAddress_v2")) return (void *)resolve;
    return real_dlsym()(handle, name);
}
#endif

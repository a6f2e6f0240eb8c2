// A library that looks names up on its own behalf. It is built several times, each with its LAYER.
#define _GNU_SOURCE
#include <dlfcn.h>

int cu_layer(void) { return LAYER; }

// The result is volatile so that this is no tail call, whose caller would be someone else.
void *LOOK_UP(void *handle, const char *name) {
    void *volatile found = dlsym(handle, name);
    return found;
}

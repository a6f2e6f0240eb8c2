// walk VERSION...: asks the driver's resolvers for each name on stdin, at each version and stream
// flag, and prints whose export each answer is.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../vendor/owner.h"

typedef int Resolver(const char *, void **, int, uint64_t);
typedef int ResolverV2(const char *, void **, int, uint64_t, int *);

int main(int count, char **versions) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    ResolverV2 *first = driver ? (ResolverV2 *)dlsym(driver, "cuGetProcAddress_v2") : NULL;
    if (!first) return fprintf(stderr, "%s\n", dlerror()), 1;

    // As NVIDIA's runtime does, this uses the resolvers that the resolver gives.
    Resolver *older;
    ResolverV2 *newer;
    if (first("cuGetProcAddress", (void **)&older, 11030, 0, NULL)) return 1;
    if (first("cuGetProcAddress", (void **)&newer, 12000, 0, NULL)) return 1;

    for (char name[128]; scanf("%127s", name) == 1;) {
        printf("dlsym %s ", name);
        print_owner(dlsym(driver, name));
        for (int index = 1; index < count; index++) {
            for (uint64_t flags = 0; flags < 3; flags++) {
                int version = atoi(versions[index]), why = -1;
                void *found = NULL;
                int status = newer(name, &found, version, flags, &why);
                printf("v2 %s %d %lu: %d %d ", name, version, flags, status, why);
                print_owner(found);
                found = NULL;
                status = older(name, &found, version, flags);
                printf("v1 %s %d %lu: %d ", name, version, flags, status);
                print_owner(found);
            }
        }
    }
    return 0;
}

// Asks dlsym, and the runtime's resolver if it has one, for each name on stdin, and prints whose
// export each answer is.
#define _GNU_SOURCE
#include <stdint.h>

#include "../../vendor/owner.h"

typedef int Resolver(const char *, void **, int, uint64_t, int *);

int main(void) {
    // The resolver renames some calls from version 600 on.
    const int versions[] = {502, 600, 603, 701};
    void *runtime = dlopen("libamdhip64.so", RTLD_NOW);
    if (!runtime) return fprintf(stderr, "%s\n", dlerror()), 1;
    Resolver *resolve = (Resolver *)dlsym(runtime, "hipGetProcAddress");

    for (char name[256]; scanf("%255s", name) == 1;) {
        printf("dlsym %s ", name);
        print_owner(dlsym(runtime, name));
        for (size_t index = 0; resolve && index < sizeof versions / sizeof *versions; index++) {
            for (uint64_t flags = 0; flags < 3; flags++) {
                void *found = NULL;
                int why = -1, status = resolve(name, &found, versions[index], flags, &why);
                printf("resolver %s %d %lu: %d %d ", name, versions[index], flags, status, why);
                print_owner(found);
            }
        }
    }
    return 0;
}

// Finds the machine's HIP runtime, whatever its soname. The other programs ask for soname 5.
#include <dlfcn.h>

#include "program.h"

// Prints the runtime's version and its path, or nothing if there is none.
static void runtime(void) {
    const char *folders[] = {"", "/opt/rocm/lib/"};
    for (size_t i = 0; i < LENGTH(folders); i++) {
        for (int soname = 7; soname >= 5; soname--) {
            char name[64];
            snprintf(name, sizeof name, "%slibamdhip64.so.%d", folders[i], soname);
            void *library = dlopen(name, RTLD_NOW);
            if (!library) continue;
            int version, (*get_version)(int *) = dlsym(library, "hipRuntimeGetVersion");
            Dl_info found;
            CHECK(get_version && dladdr(get_version, &found));
            // It fails without a device.
            if (get_version(&version) == 0) printf("%d %s\n", version, found.dli_fname);
            return;
        }
    }
}

SCENARIOS({"runtime", runtime})

// Reaches HIP only through libraries that it opens with RTLD_LOCAL, and closes again.
#include <dlfcn.h>

#include "program.h"

static void *open_plugin(int step) {
    char name[64];
    snprintf(name, sizeof name, "plugin-%d.so", step);
    void *plugin = dlopen(image_path(name), RTLD_NOW | RTLD_LOCAL);
    if (!plugin) fail("%s", dlerror());
    return plugin;
}

static void use_plugin(int step) {
    long values[COUNT];
    char name[64];
    void *plugin = open_plugin(step);
    snprintf(name, sizeof name, "number_in_steps_of_%d", step);
    int (*number)(long *, unsigned) = dlsym(plugin, name);
    CHECK(number && number(values, COUNT) == 0);
    check_line(values, 10, step);
    CHECK(dlclose(plugin) == 0);
}

// The second plugin may get the first one's addresses.
static void in_turn(void) {
    // The runtime has threads, so it must outlive the plugins.
    CHECK(dlopen("libamdhip64.so.5", RTLD_NOW | RTLD_LOCAL));
    CHECK(dlclose(open_plugin(2)) == 0);
    use_plugin(1);
    use_plugin(2);
    use_plugin(1);
}

SCENARIOS({"in-turn", in_turn})

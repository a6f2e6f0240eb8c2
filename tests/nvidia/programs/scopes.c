// scopes NAME...: looks each name up in every scope, as the driver comes to be loaded, and prints
// what each look-up finds and whether it leaves an error.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef void *LookUp(void *, const char *);
LookUp look_up_from_first;

static void *look_up_from_program(void *handle, const char *name) {
    void *volatile found = dlsym(handle, name);
    return found;
}

static void show(const char *who, LookUp *look_up, const char *scope, void *handle, char **names) {
    for (; *names; names++) {
        void *found = look_up(handle, *names);
        const char *error = dlerror() ? "error" : "no-error";
        Dl_info info = {0};
        if (found) dladdr(found, &info);
        printf("%s %s %s %s ", who, scope, *names, error);
        if (found && !strcmp(*names, "cu_layer")) printf("layer-%d ", ((int (*)(void))found)());
        const char *owner = found && strstr(info.dli_fname, "libkrec") ? "shim" : "driver";
        printf("| %s %s\n", info.dli_sname ? info.dli_sname : "nothing", found ? owner : "-");
    }
}

static void show_scopes(const char *who, LookUp *look_up, char **names) {
    show(who, look_up, "default", RTLD_DEFAULT, names);
    show(who, look_up, "next", RTLD_NEXT, names);
    show(who, look_up, "program", dlopen(NULL, RTLD_NOW), names);
    show(who, look_up, "libc", dlopen("libc.so.6", RTLD_NOW), names);
}

int main(int count, char **words) {
    char **names = words + (count > 0);
    show_scopes("absent:program", look_up_from_program, names);
    show_scopes("absent:library", look_up_from_first, names);

    // The plug-in is linked to the driver, and brings it into its own scope alone.
    void *plugin = dlopen("libplugin.so", RTLD_NOW | RTLD_LOCAL);
    if (!plugin) return fprintf(stderr, "%s\n", dlerror()), 1;
    show_scopes("local:program", look_up_from_program, names);
    show_scopes("local:plugin", (LookUp *)dlsym(plugin, "look_up_from_plugin"), names);
    show("local:program", look_up_from_program, "plugin", plugin, names);

    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
    show_scopes("global:program", look_up_from_program, names);
    show_scopes("global:library", look_up_from_first, names);
    show("global:program", look_up_from_program, "driver", driver, names);
    return 0;
}

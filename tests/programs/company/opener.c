// opener lazy|now[,plain] LIBRARY WORD...: opens a program that was built as a library, with
// RTLD_DEEPBIND and through this program's RUNPATH, and runs its main with the words.
//
// With `plain`, the one that is run is `plain-LIBRARY`, which is opened after it in the usual way.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifdef OWN_GMON_START
// A program that is built for gprof has this too.
void __gmon_start__(void) {}
#endif

int main(int count, char **words) {
    if (count < 3) return 2;
    int binding = strncmp(words[1], "lazy", 4) ? RTLD_NOW : RTLD_LAZY;
    void *library = dlopen(words[2], binding | RTLD_DEEPBIND);
    if (library && strchr(words[1], ',')) {
        char plain[256];
        snprintf(plain, sizeof plain, "plain-%s", words[2]);
        library = dlopen(plain, RTLD_NOW);
    }
    if (!library) return dprintf(1, "%s\n", dlerror()), 1;
    return ((int (*)(int, char **))dlsym(library, "main"))(count - 2, words + 2);
}

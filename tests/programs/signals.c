// A program that counts the signals it gets. It uses no GPU.
#include <signal.h>

#include "program.h"

// Prints how many of the first real-time signal came before the second.
static void count(void) {
    sigset_t both;
    int seen = 0;
    sigemptyset(&both);
    sigaddset(&both, SIGRTMIN);
    sigaddset(&both, SIGRTMIN + 1);
    CHECK(sigprocmask(SIG_BLOCK, &both, NULL) == 0);
    FILE *ready = fopen("ready", "w");
    CHECK(ready && fclose(ready) == 0);
    while (sigwaitinfo(&both, NULL) == SIGRTMIN) seen++;
    printf("%d\n", seen);
}

SCENARIOS({"count", count})

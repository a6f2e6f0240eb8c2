// Numbers an array through an OpenMP offload runtime.
#include "program.h"

static long values[COUNT];

static void number(void) {
    make_line(values, 20, 0);
#pragma omp target teams distribute parallel for thread_limit(128) map(tofrom : values)
    for (int i = 0; i < COUNT; i++) values[i] = 10 + i;
    check_line(values, 10, 1);
}

static void number_in_256_teams(void) {
    make_line(values, 20, 0);
#pragma omp target teams distribute parallel for num_teams(256) thread_limit(128)                  \
    map(tofrom : values)
    for (int i = 0; i < COUNT; i++) values[i] = 10 + i;
    check_line(values, 10, 1);
}

// Only the second half is mapped, so the kernel's pointer lies before its buffer.
static void section(void) {
    long halves[2 * COUNT], *array = halves;
    make_line(array + COUNT, 0, 1);
#pragma omp target teams distribute parallel for map(tofrom : array[COUNT : COUNT])
    for (int i = COUNT; i < 2 * COUNT; i++) array[i] += 10;
    check_line(array + COUNT, 10, 1);
}

SCENARIOS({"number", number}, {"256-teams", number_in_256_teams}, {"section", section})

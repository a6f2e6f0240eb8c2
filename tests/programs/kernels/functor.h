// A functor that reaches its kernel through constant memory, as a large one of Kokkos's does.
#pragma once

typedef struct {
    char policy[600];
    long *out;
    const long *in;
    long factor;
    unsigned count;
} Functor;

#define JOIN_NOW(first, second) first##second
#define JOIN(first, second) JOIN_NOW(first, second)
#define TIMES_4(text) JOIN(JOIN(text, text), JOIN(text, text))
// `void launch<Parameter, ...>()` with 1024 parameters, mangled: a name of over 10 KiB.
#define FUNCTOR_KERNEL                                                                             \
    JOIN(JOIN(_Z6launchI, TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(9Parameter)))))), Evv)

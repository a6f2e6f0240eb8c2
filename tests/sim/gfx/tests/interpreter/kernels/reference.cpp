// Reads cases of four words, and prints a line for each expression: its name and its results.
#include <math.h>
#include <stdio.h>

#include "expressions.h"

#define PRINT(name, expression)                                                                    \
    printf(#name);                                                                                 \
    for (size_t i = 0; i < count; i++) {                                                           \
        [[maybe_unused]] u64 a = cases[i][0], b = cases[i][1], c = cases[i][2];                    \
        printf(" %lu", u64(expression));                                                           \
    }                                                                                              \
    printf("\n");

int main() {
    static u64 cases[1024][4];
    size_t count = fread(cases, sizeof *cases, 1024, stdin);
    EXPRESSIONS(PRINT)
}

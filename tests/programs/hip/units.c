// Triple-chevron launches from unit.hip, which is linked twice.
#include "program.h"

int number_in_steps_of_1(long *values, unsigned count);
int number_in_steps_of_2(long *values, unsigned count);

static long values[COUNT];

static void one(void) {
    CHECK(number_in_steps_of_1(values, COUNT) == 0);
    check_line(values, 10, 1);
}

static void both(void) {
    one();
    CHECK(number_in_steps_of_2(values, COUNT) == 0);
    check_line(values, 10, 2);
}

SCENARIOS({"one", one}, {"both", both})

// The kernel of blend.cu under another name, with another table, and without its counter. For a
// negative amount it writes to that table.
#define SECOND_STEP 25
#include "blend.h"

KERNEL renamed(BLEND_PARAMETERS) {
    BLEND(0);
    if (amount < 0) steps[0] = 0;
}

// The kernel of blend.cu under another name, with another table, and without its counter.
#define SECOND_STEP 25
#include "blend.h"

KERNEL renamed(BLEND_PARAMETERS) { BLEND(0); }

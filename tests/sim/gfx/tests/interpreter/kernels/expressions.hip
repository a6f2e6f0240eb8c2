// Each expression as a kernel whose lanes differ, and one that can use the scalar unit.
// The buffer holds three operands and a result for each case.
#include <hip/hip_runtime.h>

#include "expressions.h"

#define KERNEL(name, index, expression)                                                            \
    extern "C" __global__ void name(u64 *cases) {                                                  \
        u64 *row = cases + 4 * (index), a = row[0], b = row[1], c = row[2];                        \
        row[3] = (expression);                                                                     \
    }

#define KERNELS(name, expression)                                                                  \
    KERNEL(name##_lanes, __builtin_amdgcn_workitem_id_x(), expression)                             \
    KERNEL(name##_uniform, __builtin_amdgcn_workgroup_id_x(), expression)

EXPRESSIONS(KERNELS)

// HIP's language cannot require a block, and OpenCL's can.
__attribute__((reqd_work_group_size(8, 4, 2))) kernel void fixed(global int *out) { *out = 1; }

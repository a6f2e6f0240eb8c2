// A kernel for Intel's offline compiler, which is too old for the SPIR-V of the others.
kernel void add_native(global long *data, long amount, unsigned count) {
    for (unsigned i = get_global_id(0); i < count; i += get_global_size(0)) data[i] += amount;
}

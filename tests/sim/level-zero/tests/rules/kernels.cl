// The kernels of the scenes.

kernel void number(global int *data, int first) {
    data[get_global_id(0)] = first + get_global_id(0);
}

kernel void add(global int *data, int amount) { data[get_global_id(0)] += amount; }

// Writes through a pointer that is not an argument.
kernel void follow(global ulong *holder, int value) { *(global int *)*holder = value; }

// Raises one flag, and waits for another.
kernel void meet(volatile global int *flags, int own) {
    flags[own] = 1;
    while (!flags[own ^ 1]) {}
}

typedef struct {
    char small;
    long large;
} Pair;

kernel void reverse(global int *data, local int *tile, Pair pair) {
    local int shift;
    size_t place = get_local_id(0);
    tile[place] = data[get_global_id(0)];
    if (place == 0) shift = pair.small + pair.large;
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - place] + shift;
}

__attribute__((reqd_work_group_size(8, 1, 1))) kernel void eight(global int *data, int unused) {
    data[0] = get_local_size(0);
}

global int counter = 40;

kernel void count(global int *data, int amount) { data[0] = counter += amount; }

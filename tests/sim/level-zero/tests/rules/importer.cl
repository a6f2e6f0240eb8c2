// A kernel that needs exporter.cl.

int triple(int value);

kernel void use(global int *data, int value) { data[0] = triple(value); }

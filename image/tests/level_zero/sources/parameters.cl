typedef struct { char tag; long weight; short pair[2]; } Padded;
typedef struct __attribute__((packed)) { char tag; int count; short last; } Packed;
typedef struct Node { global struct Node *next; float3 place; } Node;

kernel void empty(void) {}

kernel void scalars(char a, long b, short c, float3 d, uchar2 e, global float *out) {
    *out = a + b + c + d.z + e.y;
}

kernel void structs(char a, Packed b, Padded c, global int *out) {
    *out = a + b.count + c.tag + c.pair[1];
}

kernel void pointers(global Node *list, constant int *table, local int *scratch, int n) {
    scratch[get_local_id(0)] = table[n];
    barrier(CLK_LOCAL_MEM_FENCE);
    list->next->place.x = scratch[n];
}

kernel void handles(int x, read_only image2d_t image, sampler_t sampler, global float4 *out) {
    *out = read_imagef(image, sampler, (int2)(x, 0));
}

kernel void unused(int a, global int *b, Padded c, local int *d, global int *out, short e) {
    *out = 1;
}

__attribute__((reqd_work_group_size(8, 4, 2)))
kernel void fixed(global int *out) { out[get_global_id(0)] = 1; }

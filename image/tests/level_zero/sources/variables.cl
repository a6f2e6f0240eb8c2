typedef struct { char tag; global int *first; global int *rest[2]; } Links;

global int counter = 7;
global int zeroed[100];
global long lonely;
static global int hidden[3] = {1, 2, 3};
constant int primes[4] = {2, 3, 5, 7};
global Links links = {1, &counter, {&zeroed[10], 0}};
global char *global bytes = (global char *)zeroed + 3;

__attribute__((noinline)) int inner(int n) { return hidden[n]++; }
__attribute__((noinline)) int outer(int n) { return inner(n) + 1; }

kernel void direct(int n) { counter += primes[n]; }
kernel void through_calls(global int *out) { *out = outer(*out); }
kernel void through_initialisers(int n) { *links.rest[n] = n; }
kernel void calls_a_kernel(int n) { direct(n); }

kernel void none(global int *out) {
    local int shared[64];
    shared[get_local_id(0)] = primes[*out];
    barrier(CLK_LOCAL_MEM_FENCE);
    printf("%d\n", shared[*out]);
}

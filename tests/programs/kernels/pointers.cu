// Kernels that reach their memory by some other way than a plain pointer argument.
#include "kernel.h"
#include "parameters.h"

// One thread. Turns the values into running totals, and links each node to the one before.
KERNEL total_list(Node *head) {
    for (Node *node = head; node->next; node = node->next) {
        node->next->value += node->value;
        node->next->previous = node;
    }
}

KERNEL add_span(Span span) {
    FOR_EACH(i, span.count) span.data[i] += span.amount;
}

KERNEL add_packed_span(PackedSpan span) {
    FOR_EACH(i, span.count) span.data[i] += span.amount;
}

// Only array[start..start + count] exists on the device.
KERNEL add_section(long *array, long start, unsigned count) {
    FOR_EACH(i, count) array[start + i] += 5;
}

__device__ __noinline__ long weigh(long term, int position) { return term * (position + 1); }

__device__ __noinline__ long offset(long total, unsigned index) { return total + index; }

KERNEL number_from_terms(Wide wide, unsigned count) {
    long total = 0;
    for (int term = 0; term < TERMS; term++) total += weigh(wide.terms[term], term);
    FOR_EACH(i, count) wide.data[i] = offset(total, i);
}

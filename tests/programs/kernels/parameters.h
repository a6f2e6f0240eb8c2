// The structures that pointers.c hands to pointers.cu.
#pragma once

typedef struct Node {
    long value;
    struct Node *next, *previous;
} Node;

typedef struct {
    int amount;
    long *data;
    unsigned count;
} Span;

// Its pointer lies at an odd offset.
typedef struct __attribute__((packed)) {
    char amount;
    long *data;
    unsigned count;
} PackedSpan;

// 320 bytes, with the pointer last.
enum { TERMS = 39 };
typedef struct {
    long terms[TERMS];
    long *data;
} Wide;

// The arguments of the kernels in handles.cu. Each works on ROWS rows of COLUMNS elements.
#pragma once

#include <cuda.h>

enum { COLUMNS = 100, ROWS = 10, TILE = 16 };

typedef struct {
    long first;
    char before[1000];
    CUtensorMap map;
    long step;
} TiledLine;

typedef struct {
    int tag;
    CUtexObject texture;
} Sampled;

// Makes CUDA's tensor maps, arrays, textures and surfaces again, in the old ones' places.
#include <string.h>

#include "cuda_api.h"
#include "repro.h"

enum { MAX_RANK = 5, MOST_SKIPPED = 1 << 20 };

// By the index of the region.
static CUarray *arrays;

static CUarray *array_of(const Region *region) { return &arrays[region - launch.regions.items]; }

// The recipe holds the data type, the rank, the four modes, the sizes, the strides and the steps,
// and then what is special to its call.
static void encode_tensor_map(const Attribute *recipe, uint8_t *result) {
    uint64_t sizes[MAX_RANK] = {0}, strides[MAX_RANK] = {0};
    uint32_t steps[MAX_RANK] = {0}, tile[MAX_RANK] = {0};
    int lower[MAX_RANK] = {0}, upper[MAX_RANK] = {0};
    unsigned type = value(recipe, 0), rank = value(recipe, 1), interleave = value(recipe, 2),
             swizzle = value(recipe, 3), promotion = value(recipe, 4), fill = value(recipe, 5);
    if (rank < 1 || rank > MAX_RANK) stop(BAD_INPUT, "a tensor map cannot have rank %u", rank);
    size_t next = 6;
    for (unsigned i = 0; i < rank; i++) sizes[i] = value(recipe, next++);
    for (unsigned i = 0; i + 1 < rank; i++) strides[i] = value(recipe, next++);
    for (unsigned i = 0; i < rank; i++) steps[i] = value(recipe, next++);
    void *address = (void *)relocated(recipe->address);
    static CUtensorMap map;
    memset(&map, 0, sizeof map);
    if (!strcmp(recipe->name, "tensor_map.tiled")) {
        for (unsigned i = 0; i < rank; i++) tile[i] = value(recipe, next++);
        MUST(cuTensorMapEncodeTiled, &map, type, rank, address, sizes, strides, tile, steps,
             interleave, swizzle, promotion, fill);
    } else if (!strcmp(recipe->name, "tensor_map.im2col")) {
        uint32_t channels = value(recipe, next++), pixels = value(recipe, next++);
        for (unsigned i = 0; i + 2 < rank; i++) lower[i] = value(recipe, next++);
        for (unsigned i = 0; i + 2 < rank; i++) upper[i] = value(recipe, next++);
        MUST(cuTensorMapEncodeIm2col, &map, type, rank, address, sizes, strides, lower, upper,
             channels, pixels, steps, interleave, swizzle, promotion, fill);
    } else if (!strcmp(recipe->name, "tensor_map.im2col_wide")) {
        uint32_t channels = value(recipe, next), pixels = value(recipe, next + 1),
                 mode = value(recipe, next + 2);
        *lower = value(recipe, next + 3);
        *upper = value(recipe, next + 4);
        MUST(cuTensorMapEncodeIm2colWide, &map, type, rank, address, sizes, strides, *lower, *upper,
             channels, pixels, steps, interleave, mode, swizzle, promotion, fill);
    }
    memcpy(result, &map, sizeof map);
}

// A texture's recipe holds six numbers of its resource, the 14 words of its CUDA_TEXTURE_DESC, and
// eight of its view if it has one.
static uint64_t create_object(const Handle *handle) {
    const Attribute *recipe = &handle->recipe;
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling;
    CUDA_RESOURCE_VIEW_DESC view;
    CUtexObject object;
    memset(&resource, 0, sizeof resource);
    memset(&sampling, 0, sizeof sampling);
    memset(&view, 0, sizeof view);
    if (handle->array) {
        resource.resType = CU_RESOURCE_TYPE_ARRAY;
        resource.res.array.hArray = *array_of(handle->array);
    } else if (value(recipe, 0) == CU_RESOURCE_TYPE_LINEAR ||
               value(recipe, 0) == CU_RESOURCE_TYPE_PITCH2D) {
        // Linear memory has the same fields, with its size in the place of the width.
        resource.resType = value(recipe, 0);
        resource.res.pitch2D.devPtr = relocated(recipe->address);
        resource.res.pitch2D.format = value(recipe, 1);
        resource.res.pitch2D.numChannels = value(recipe, 2);
        resource.res.pitch2D.width = value(recipe, 3);
        resource.res.pitch2D.height = value(recipe, 4);
        resource.res.pitch2D.pitchInBytes = value(recipe, 5);
    }
    if (!strcmp(recipe->name, "surface")) {
        MUST(cuSurfObjectCreate, &object, &resource);
        return object;
    }
    for (int i = 0; i < 14; i++)
        memcpy((char *)&sampling + 4 * i, &(uint32_t){value(recipe, 6 + i)}, 4);
    bool has_view = recipe->values.count > 20;
    if (has_view) {
        view.format = value(recipe, 20);
        view.width = value(recipe, 21);
        view.height = value(recipe, 22);
        view.depth = value(recipe, 23);
        view.firstMipmapLevel = value(recipe, 24);
        view.lastMipmapLevel = value(recipe, 25);
        view.firstLayer = value(recipe, 26);
        view.lastLayer = value(recipe, 27);
    }
    MUST(cuTexObjectCreate, &object, &resource, &sampling, has_view ? &view : NULL);
    return object;
}

// Any integer may equal an object's number, so it is safest not to change it. A driver that counts
// upwards gives the recorded one once those below are taken.
static void create_numbered(Handle *handle) {
    uint64_t wanted, last = 0, now = create_object(handle);
    memcpy(&wanted, handle->recorded, sizeof wanted);
    while (wanted - now - 1 < MOST_SKIPPED && now > last) {
        last = now;
        now = create_object(handle);
    }
    if (now != wanted)
        say("warning: a %s object has another number than it had", handle->recipe.name);
    memcpy(handle->now, &now, sizeof now);
}

// Copies between an array and its twin, which has the rows with no padding.
static void copy_array(const Region *twin, bool into_array) {
    CUDA_MEMCPY3D copy;
    memset(&copy, 0, sizeof copy);
    size_t rows = value(&twin->recipe, 1), slices = value(&twin->recipe, 2);
    copy.Height = MAX(rows, 1);
    copy.Depth = MAX(slices, 1);
    copy.WidthInBytes = twin->size / copy.Height / copy.Depth;
    if (into_array) {
        copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.srcDevice = twin->now;
        copy.srcPitch = copy.WidthInBytes;
        copy.srcHeight = copy.Height;
        copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
        copy.dstArray = *array_of(twin);
    } else {
        copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
        copy.srcArray = *array_of(twin);
        copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.dstDevice = twin->now;
        copy.dstPitch = copy.WidthInBytes;
        copy.dstHeight = copy.Height;
    }
    MUST(cuMemcpy3DAsync_v2, &copy, NULL);
}

void make_handles(void) {
    arrays = allocate(launch.regions.count, sizeof *arrays);
    EACH(region, launch.regions) {
        if (region->kind != ARRAY) continue;
        const Attribute *recipe = &region->recipe;
        CUDA_ARRAY3D_DESCRIPTOR shape = {.Width = value(recipe, 0),
                                         .Height = value(recipe, 1),
                                         .Depth = value(recipe, 2),
                                         .Format = value(recipe, 3),
                                         .NumChannels = value(recipe, 4),
                                         .Flags = value(recipe, 5)};
        MUST(cuArray3DCreate_v2, array_of(region), &shape);
        copy_array(region, true);
    }
    EACH(handle, launch.handles) {
        if (handle->size == sizeof(CUtensorMap)) encode_tensor_map(&handle->recipe, handle->now);
        else create_numbered(handle);
        for (size_t at = 0; at < handle->size; at++)
            handle->now[at] = (handle->now[at] & ~handle->edited[at]) |
                              (handle->recorded[at] & handle->edited[at]);
        EACH(place, handle->places) {
            if (!place->region)
                memcpy(launch.argument_bytes + place->offset, handle->now, handle->size);
            else if (memcmp(handle->now, handle->recorded, handle->size))
                gpu_write(place->region->now + place->offset, handle->now, handle->size);
        }
    }
}

// The twins get the arrays' contents, and a handle that the kernel left alone gets its old value.
void read_handles(void) {
    EACH(region, launch.regions)
        if (region->kind == ARRAY) copy_array(region, false);
    EACH(handle, launch.handles)
        EACH(place, handle->places) {
            uint8_t held[sizeof handle->now];
            if (!place->region || !memcmp(handle->now, handle->recorded, handle->size)) continue;
            gpu_read(held, place->region->now + place->offset, handle->size);
            if (!memcmp(held, handle->now, handle->size))
                gpu_write(place->region->now + place->offset, handle->recorded, handle->size);
        }
}

// Reads the image and the data, which lie beside the program.
//
// A data file is a row of extents, in order of region and offset. before.bin and expected.bin leave
// out zeros, and after.bin leaves out what is as in before.bin.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "repro.h"

// Its bytes lie at `source` in the file: right after it, unless an earlier extent has the same.
typedef struct {
    uint32_t region, size;
    uint64_t offset, source;
} Extent;

static int open_file(const File *file) {
    char folder[PATH_MAX] = "", path[2 * PATH_MAX];
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0) *strrchr(folder, '/') = 0;
    else strcpy(folder, ".");
    snprintf(path, sizeof path, "%s/%s", folder, file->name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) stop(BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    return descriptor;
}

static void read_at(const Extents *from, uint64_t position, void *to, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(from->descriptor, (char *)to + done, size - done, position + done);
        if (got < 0) stop(BAD_INPUT, "cannot read %s: %s", from->file->name, strerror(errno));
        if (got == 0) stop(BAD_INPUT, "%s is damaged: it is cut short", from->file->name);
        done += got;
    }
}

// A file that this launch lacks has none.
Extents open_extents(const File *file) {
    return (Extents){file, file->name ? open_file(file) : -1, 0};
}

// The CRC is that of zip and gzip.
static void check(const File *file) {
    static uint8_t bytes[1 << 16];
    uint32_t table[256], crc = ~0u;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    Extents whole = open_extents(file);
    for (uint64_t position = 0; position < file->size; position += sizeof bytes) {
        size_t size = MIN(sizeof bytes, file->size - position);
        read_at(&whole, position, bytes, size);
        for (size_t at = 0; at < size; at++) crc = crc >> 8 ^ table[(crc ^ bytes[at]) & 0xff];
    }
    if (~crc != file->crc32 || (uint64_t)lseek(whole.descriptor, 0, SEEK_END) != file->size)
        stop(BAD_INPUT, "%s is damaged: it does not match its size and checksum", file->name);
    close(whole.descriptor);
}

void check_files(void) {
    EACH(image, launch.images) check(image);
    check(&launch.before);
    if (launch.after.name) check(&launch.after);
    if (launch.expected.name) check(&launch.expected);
}

void *read_file(const File *file) {
    Extents whole = open_extents(file);
    void *bytes = allocate(file->size, 1);
    read_at(&whole, 0, bytes, file->size);
    close(whole.descriptor);
    return bytes;
}

bool overlay(Extents *extents, const Region *region, uint64_t offset, uint8_t *bytes, size_t size) {
    uint32_t index = region - launch.regions.items;
    bool any = false;
    for (uint64_t position = extents->position; position < extents->file->size;) {
        Extent extent;
        read_at(extents, position, &extent, sizeof extent);
        position += sizeof extent;
        if (extent.source == position) position += extent.size;
        if (extent.region > index || (extent.region == index && extent.offset >= offset + size))
            break;
        if (extent.region < index || extent.offset + extent.size <= offset) {
            extents->position = position;
            continue;
        }
        uint64_t start = MAX(extent.offset, offset);
        uint64_t end = MIN(extent.offset + extent.size, offset + size);
        read_at(extents, extent.source + (start - extent.offset), bytes + (start - offset),
                end - start);
        any = true;
    }
    return any;
}

// The tables that describe one launch, and what the reproducer's files ask of each other.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIST(type)    \
    struct {          \
        type *items;  \
        size_t count; \
    }
#define LIST_OF(type, ...) {(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)}
#define EACH(item, list)                                 \
    for (__typeof__(*(list).items) *item = (list).items; \
         item && item < (list).items + (list).count; item++)

// ---- launch.c: the tables

typedef struct {
    const char *name;
    uint64_t size;
    uint32_t crc32;
} File;

// A vendor's setting, or the arguments of the call that made a handle.
typedef struct {
    const char *name;
    LIST(const int64_t) values;
    uint64_t address;
    const char *text;
} Attribute;

typedef enum { UNSIGNED, SIGNED, FLOAT, FLOAT_NO_INFINITY, FLOAT_NO_NEGATIVE_ZERO } Encoding;
typedef struct {
    const char *name;
    unsigned size;
    Encoding encoding;
    int fraction_bits, bias;
} Type;

// Bytes of a region that are compared in one way. Bytes in no span may hold anything.
typedef struct {
    uint64_t start, end;
    const Type *type;  // None for plain bytes.
    bool expected;     // They are compared with expected.bin, and not with after.bin.
    bool tolerant;     // An element may be within atol + rtol * |right|, or ulp steps.
    double rtol, atol;
    uint64_t ulp;
} Span;

// A piece of device memory. An array has a twin in linear memory, which stands for it.
typedef struct {
    enum { BUFFER, GLOBAL, ARRAY } kind;
    const char *label;
    uint64_t address, size;             // As recorded.
    const char *symbol;                 // A global's name in the image,
    uint64_t link_address;              // and its address in an AMD code object.
    LIST(const uint64_t) loader_slots;  // Offsets of the addresses that the loader writes.
    Attribute recipe;                   // An array's shape.
    LIST(const Span) spans;
    uint64_t now;  // Where it lies in this run.
} Region;

typedef struct {
    size_t offset, size;
} Argument;

// An address in the arguments, which follows a region if that moves. A stray lies outside it.
typedef struct {
    size_t offset;
    const Region *region;
    bool stray;
} Pointer;

// Where a handle lies: in a region, or else in the arguments.
typedef struct {
    const Region *region;
    uint64_t offset;
} Place;

// A tensor map, or a texture or surface object.
typedef struct {
    Attribute recipe;
    const Region *array;
    size_t size;
    uint8_t recorded[128], edited[128];  // The program changed the bits of `edited` afterwards.
    LIST(const Place) places;
    uint8_t now[128];
} Handle;

typedef enum { NO_SYMPTOM, FAULT = 1, HANG = 2, NON_FINITE = 4, WRONG_RESULT = 8 } Symptom;

typedef struct {
    const char *kernel, *title, *recorded_on;
    unsigned grid[3], block[3], shared_bytes;
    unsigned work_items[3];  // Not zeros if the last blocks are only partly filled.
    LIST(const Attribute) attributes, options;  // Of the launch, and of the image.
    LIST(const File) images;
    File before, after, expected;
    uint8_t *argument_bytes;
    LIST(const Argument) arguments;
    LIST(const Pointer) pointers;
    LIST(Region) regions;  // The buffers come first, by address.
    LIST(Handle) handles;
    void (*make_handles)(void), (*read_handles)(void);
    bool verifiable;
    Symptom symptom;
    const Type *watched;  // The type in which to look for a new NaN,
    bool infinity;        // or else for a new infinity.
    LIST(const char *const) warnings;
} Launch;

extern Launch launch;

// ---- main.c

typedef enum { VERIFIED, DIFFERS, BAD_INPUT, CANNOT_RUN, KERNEL_FAILED } Status;

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void stop(Status status, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Notes a symptom that this run has shown.
void observe(Symptom symptom);
// Zeros that are never freed.
void *allocate(size_t count, size_t size);
// Opens the first of these libraries that exists. The list ends with NULL.
void open_driver(const char *what, const char *const *names);
void *find_call(const char *name, bool required);
const Attribute *attribute(const char *name);
int64_t value(const Attribute *attribute, size_t index);
void **argument_values(void);

// Calls the driver's function of this name, and gives its status.
#define TRY(name, ...) ((__typeof__(name) *)find_call(#name, true))(__VA_ARGS__)
// The same, and stops unless it succeeds.
#define MUST(name, ...) gpu_check(#name, TRY(name, __VA_ARGS__))

// ---- data.c

// How much of a region the host holds at once.
enum { WINDOW = 4 << 20 };

typedef struct {
    const File *file;
    int descriptor;
    uint64_t position;
} Extents;

void check_files(void);
// The whole file, with a NUL after it.
void *read_file(const File *file);
Extents open_extents(const File *file);
// Lays the file's extents over `bytes`, a part of `region`, and says whether there were any.
// Each part must start no earlier than the one before.
bool overlay(Extents *extents, const Region *region, uint64_t offset, uint8_t *bytes, size_t size);

// ---- placement.c

void place_buffers(bool relocate);
void find_stray_write(void);

// ---- memory.c

// Finds the globals, writes every region, and has pointers follow what has moved.
void restore_memory(void);
// What a recorded address has become.
uint64_t relocated(uint64_t address);
// Gives each pointer in `bytes` that has only moved its value in `recorded`.
void undo_relocation(uint64_t address, uint8_t *bytes, const uint8_t *recorded, size_t size);

// ---- verify.c

// Says whether the memory is as it should be, and observes the symptoms in it.
bool verify(void);

// ---- the vendor's file

void gpu_check(const char *call, int status);
void gpu_open(unsigned ordinal);
// The unit of virtual memory; 0 if the driver has none.
uint64_t gpu_granule(void);
uint64_t gpu_largest_mapping(void);
// Claims exactly these addresses, if it can.
bool gpu_reserve(uint64_t start, uint64_t size);
void gpu_map(uint64_t start, uint64_t size);
uint64_t gpu_allocate(uint64_t size);
void gpu_fill(uint64_t start, uint8_t byte, uint64_t size);
void gpu_write(uint64_t to, const void *from, size_t size);
void gpu_read(void *to, uint64_t from, size_t size);
void gpu_load(void);
// A global's address. It writes its size.
uint64_t gpu_global(const Region *global, size_t *size);
// Launches the kernel and waits for it. It gives the error if the kernel faulted, or else NULL.
const char *gpu_launch(void);

// ---- cuda_handles.c, if the launch has handles

void make_handles(void);
// Makes memory comparable with the recording again.
void read_handles(void);

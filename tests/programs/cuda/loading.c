// Each way to load code. Most scenarios take the image's name, and all spoil their copy of it as
// soon as the driver allows.
#include <fatbinary_section.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arrays.h"
#include "driver.h"

typedef struct {
    char *bytes;
    size_t size;
} Image;

static Image read_image(const char *name) {
    Image image;
    open_device();
    image.bytes = read_file(device_image_path(name), &image.size);
    return image;
}

static void spoil(Image image) {
    explicit_bzero(image.bytes, image.size);
    free(image.bytes);
}

// A copy in the working directory, which the scenario may delete.
static const char *scratch_file(const char *name) {
    Image image = read_image(name);
    FILE *file = fopen("scratch-image", "wb");
    CHECK(file && fwrite(image.bytes, 1, image.size, file) == image.size && fclose(file) == 0);
    spoil(image);
    return "scratch-image";
}

static void launch(CUfunction function, long *data, long value) {
    unsigned count = COUNT;
    void *arguments[] = {&data, &value, &count};
    CU(cuLaunchKernel(function, 2, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL));
}

// Runs a kernel that must set element i to `10 + step * i`.
static void run(CUfunction function, long step) {
    long *data = new_line(20, 0);
    launch(function, data, 10);
    expect_line(data, 10, step, NULL);
    gpu_free(data);
}

static void run_module(CUmodule module, long step) {
    CUfunction function;
    CU(cuModuleGetFunction(&function, module, "number"));
    run(function, step);
}

static CUkernel kernel_of(CUlibrary library) {
    CUkernel kernel;
    CU(cuLibraryGetKernel(&kernel, library, "number"));
    return kernel;
}

static void module_file(void) {
    CUmodule module;
    const char *path = scratch_file(word(0));
    CU(cuModuleLoad(&module, path));
    unlink(path);
    run_module(module, 1);
}

static CUmodule module_from(CUresult (*load)(CUmodule *, const void *), const char *name) {
    CUmodule module;
    Image image = read_image(name);
    CU(load(&module, image.bytes));
    spoil(image);
    return module;
}

static CUresult load_with_options(CUmodule *module, const void *image) {
    CUjit_option option = CU_JIT_OPTIMIZATION_LEVEL;
    return cuModuleLoadDataEx(module, image, 1, &option, (void *[]){(void *)3});
}

static void module_data(void) { run_module(module_from(cuModuleLoadData, word(0)), 1); }
static void module_data_ex(void) { run_module(module_from(load_with_options, word(0)), 1); }
static void module_fatbinary(void) { run_module(module_from(cuModuleLoadFatBinary, word(0)), 1); }

// mapping IMAGE (keep | unmap): loads from a read-only file mapping.
static void mapping(void) {
    CUmodule module;
    open_device();
    int file = open(device_image_path(word(0)), O_RDONLY);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    CHECK(bytes != MAP_FAILED);
    close(file);
    CU(cuModuleLoadData(&module, bytes));
    if (strcmp(word(1), "unmap") == 0) munmap(bytes, size);
    run_module(module, 1);
}

static CUlibrary library_at(const void *code) {
    CUlibrary library;
    CU(cuLibraryLoadData(&library, code, NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

static CUlibrary library_from(const char *name) {
    Image image = read_image(name);
    CUlibrary library = library_at(image.bytes);
    spoil(image);
    return library;
}

static void library_data(void) { run((CUfunction)kernel_of(library_from(word(0))), 1); }

static void library_function(void) {
    CUfunction function;
    CU(cuKernelGetFunction(&function, kernel_of(library_from(word(0)))));
    run(function, 1);
}

static void library_module(void) {
    CUmodule module;
    CU(cuLibraryGetModule(&module, library_from(word(0))));
    run_module(module, 1);
}

static void library_file(void) {
    CUlibrary library;
    const char *path = scratch_file(word(0));
    CU(cuLibraryLoadFromFile(&library, path, NULL, NULL, 0, NULL, NULL, 0));
    unlink(path);
    run((CUfunction)kernel_of(library), 1);
}

static void library_preserved(void) {
    CUlibrary library;
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    CU(cuLibraryLoadData(&library, read_image(word(0)).bytes, NULL, NULL, 0, &option,
                         (void *[]){(void *)1}, 1));
    run((CUfunction)kernel_of(library), 1);
}

// The library's variable is set by the program, and read by its kernel.
static void library_global(void) {
    CUlibrary library = library_from("stepped.sm_%d.cubin");
    CUdeviceptr step;
    CU(cuLibraryGetGlobal(&step, NULL, library, "step"));
    gpu_write((void *)step, &(long){9}, sizeof(long));
    run((CUfunction)kernel_of(library), 9);
}

static void run_wrapped(int version, const char *name, void **parts) {
    __fatBinC_Wrapper_t wrapper = {FATBINC_MAGIC, version, (void *)read_image(name).bytes, parts};
    run((CUfunction)kernel_of(library_at(&wrapper)), 1);
}

static void wrapper_1(void) { run_wrapped(FATBINC_VERSION, "arrays.fatbin", NULL); }

// As nvcc lays out a program with relocatable device code: the linked whole, and its parts.
static void wrapper_2(void) {
    void *parts[] = {read_image("caller.part.fatbin").bytes, read_image("callee.part.fatbin").bytes,
                     NULL};
    run_wrapped(FATBINC_LINK_VERSION, "linked.fatbin", parts);
}

// One part comes from memory and one from a file. The result dies with the link state.
static void linker(void) {
    CUlinkState state;
    CUmodule module;
    void *linked;
    size_t size;
    Image caller = read_image("caller.part.ptx");
    CU(cuLinkCreate(0, NULL, NULL, &state));
    CU(cuLinkAddData(state, CU_JIT_INPUT_PTX, caller.bytes, caller.size + 1, "caller", 0, NULL,
                     NULL));
    spoil(caller);
    CU(cuLinkAddFile(state, CU_JIT_INPUT_PTX, image_path("callee.part.ptx"), 0, NULL, NULL));
    CU(cuLinkComplete(state, &linked, &size));
    CU(cuModuleLoadData(&module, linked));
    CU(cuLinkDestroy(state));
    run_module(module, 1);
}

// Two images have a kernel of one name, and the second may get the handles of the first.
static void reload_module(void) {
    CUmodule module = module_from(cuModuleLoadData, "arrays.sm_%d.cubin");
    run_module(module, 1);
    CU(cuModuleUnload(module));
    run_module(module_from(cuModuleLoadData, "stepped.sm_%d.cubin"), 2);
}

static void reload_library(void) {
    CUlibrary library = library_from("arrays.sm_%d.cubin");
    run((CUfunction)kernel_of(library), 1);
    CU(cuLibraryUnload(library));
    run((CUfunction)kernel_of(library_from("stepped.sm_%d.cubin")), 2);
}

static void same_image_twice(void) {
    for (int round = 0; round < 2; round++)
        run_module(module_from(cuModuleLoadData, "arrays.sm_%d.cubin"), 1);
}

// The kernel calls the second entry of a table that the loader fills with code addresses.
static void function_table(void) {
    CUfunction function;
    CU(cuModuleGetFunction(&function, module_from(cuModuleLoadData, word(0)), "operate"));
    long *data = new_line(1, 1);
    launch(function, data, 1);
    expect_line(data, -1, -1, NULL);
}

static void junk(void) {
    CUmodule module;
    open_device();
    printf("text: %d\n", cuModuleLoadData(&module, "this is not a program"));
    printf("null: %d\n", cuModuleLoadData(&module, NULL));
    printf("no file: %d\n", cuModuleLoad(&module, "no-such-image"));
    run_module(module_from(cuModuleLoadData, "arrays.sm_%d.cubin"), 1);
}

SCENARIOS({"module-file", module_file}, {"module-data", module_data},
          {"module-data-ex", module_data_ex}, {"module-fatbinary", module_fatbinary},
          {"mapping", mapping}, {"library-data", library_data},
          {"library-function", library_function}, {"library-module", library_module},
          {"library-file", library_file}, {"library-preserved", library_preserved},
          {"library-global", library_global}, {"wrapper-1", wrapper_1}, {"wrapper-2", wrapper_2},
          {"linker", linker}, {"reload-module", reload_module}, {"reload-library", reload_library},
          {"same-image-twice", same_image_twice}, {"function-table", function_table},
          {"junk", junk})

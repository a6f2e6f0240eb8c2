# Builds the programs for Level Zero. Run it through tests/programs/build.

VENDOR := level-zero
ONEAPI := $(TOOLS)/oneapi
VENDOR_CFLAGS := -isystem $(TOOLS)/ze-headers/usr/include
VENDOR_PROGRAMS :=
# With lazy binding a program starts on a loader that lacks some of its calls.
VENDOR_LDFLAGS := $(ONEAPI)/lib/libze_loader.so.1 -Wl,--allow-shlib-undefined,-z,lazy -ldl
include common.mk

IMAGES := $(OUT)/images
LLVM := $(ONEAPI)/bin/compiler
BITCODE := $(LLVM)/clang -x cuda --offload=spirv64 --offload-device-only \
    -nogpulib -nogpuinc -emit-llvm -O1 -Wall -Wextra -Werror -I.
MODULES := $(KERNELS) $(basename $(notdir $(wildcard level-zero/kernels/*.cu)))
# Intel's runtimes are found by the link `oneapi`, or where that leads nowhere on the loader's path.
RUNTIME := -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/oneapi'
OPENMP := $(OUT)/openmp $(OUT)/openmp-default

.PHONY: programs
programs: $(PROGRAMS) $(OPENMP) $(OUT)/oneapi $(MODULES:%=$(IMAGES)/%.spv)

$(OBJECTS)/%.bc: %.cu $(wildcard kernels/*.h) level-zero/language.h
	$(BITCODE) -c $< -o $@

# Left to itself, clang would allow extensions that drivers lack.
$(IMAGES)/%.spv: $(OBJECTS)/%.bc
	$(LLVM)/llvm-spirv --spirv-ext=+SPV_INTEL_function_pointers $< -o $@

$(OUT)/oneapi:
	ln -sfn $(ONEAPI)/lib $@

# By default a loop becomes one work-item for each iteration. This scheme gives it a stride.
$(OUT)/openmp: SCHEME := -mllvm -vpo-paropt-gpu-execution-scheme=0
$(OPENMP): openmp.c $(OBJECTS)/program.o program.h
	$(ONEAPI)/bin/icx $(CFLAGS) -O2 -fiopenmp -fopenmp-targets=spir64 $(SCHEME) $(RUNTIME) -s \
	    $(filter-out %.h,$^) -o $@

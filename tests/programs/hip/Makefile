# Builds the programs for HIP. Run it through tests/programs/build.

VENDOR := hip
ROCM := $(TOOLS)/rocm5/usr
ROCM_LIB := $(ROCM)/lib/x86_64-linux-gnu
VENDOR_CFLAGS := -D__HIP_PLATFORM_AMD__ -isystem $(ROCM)/include -fPIC
VENDOR_PROGRAMS :=
VENDOR_LDFLAGS := -L$(ROCM_LIB) -Wl,-rpath-link,$(ROCM_LIB) -Wl,--as-needed -lamdhip64 -ldl
include common.mk

ARCHITECTURES := gfx906 gfx908 gfx90a gfx1030
IMAGES := $(OUT)/images
HIPCC := HIP_PLATFORM=amd ROCM_PATH=$(ROCM) HIP_PATH=$(ROCM) HIP_CLANG_PATH=$(ROCM)/bin \
    LD_LIBRARY_PATH=$(ROCM_LIB) $(ROCM)/bin/hipcc $(ARCHITECTURES:%=--offload-arch=%) \
    -O2 -Wall -Wextra -Werror -I. -isystem $(ROCM)/include

.PHONY: programs
programs: $(PROGRAMS) $(KERNELS:%=$(IMAGES)/%.bundle)

$(IMAGES)/%.bundle: %.cu $(wildcard kernels/*.h)
	$(HIPCC) --genco $< -o $@

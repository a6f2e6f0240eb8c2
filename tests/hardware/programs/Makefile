# Builds the hardware suite's own programs into OUT, with the toolkit in CUDA and the headers of
# NVIDIA's profiling interface in CUPTI.

NVCC := $(CUDA)/bin/nvcc -Werror all-warnings -Xcompiler=-Wall,-Wextra,-Werror -L$(CUDA)/lib
TARGETS := -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90 \
    -gencode=arch=compute_80,code=compute_80
PROGRAMS := $(addprefix $(OUT)/,static shared per-thread rdc)

.DELETE_ON_ERROR:
.PHONY: all
all: $(PROGRAMS) $(addprefix $(OUT)/,libcudart.so.13 liblinked.so libprofiler.so probe.fatbin probe.cubin)

$(OUT)/shared: FLAGS := -cudart none -l:libcudart.so.13 -Xlinker=-rpath,'$$ORIGIN'
$(OUT)/per-thread: FLAGS := --default-stream per-thread
$(OUT)/rdc: FLAGS := -rdc=true functions.cu
$(PROGRAMS): runtime.cu functions.cu Makefile
	$(NVCC) $(TARGETS) -Xlinker=-s $< $(FLAGS) -o $@

$(OUT)/libcudart.so.13: $(CUDA)/lib/libcudart.so.13
	install $< $@

# Line information puts the PTX in a cubin, which is what the simulated device runs.
$(OUT)/liblinked.so: linked.cu functions.cu Makefile
	$(NVCC) $(TARGETS) -lineinfo -rdc=true -shared -Xcompiler=-fPIC -Xlinker=-s $(filter %.cu,$^) -o $@

$(OUT)/libprofiler.so: profiler.c Makefile
	$(CC) -O2 -Wall -Wextra -Werror -shared -fPIC -s -isystem $(CUDA)/include -isystem $(CUPTI)/include \
	    $< -ldl -o $@

$(OUT)/probe.fatbin: probe.cu Makefile
	$(NVCC) $(TARGETS) -lineinfo -fatbin $< -o $@

# Only its symbols are read.
$(OUT)/probe.cubin: probe.cu Makefile
	$(NVCC) -arch=sm_80 -cubin $< -o $@

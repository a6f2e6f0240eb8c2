# Builds what shares a process with krec: other preloaded tools, and programs as libraries.

COMPANY := $(OUT)/company
PIC_CFLAGS = $(CFLAGS) $(VENDOR_CFLAGS) -fPIC -DFOR_$(subst -,_,$(VENDOR))
OPENERS := $(OUT)/opener $(OUT)/opener-gmon
WRAPPERS := $(COMPANY)/wrapper.so $(COMPANY)/dlsym-wrapper.so
$(shell mkdir -p $(COMPANY))

programs: $(OPENERS) $(WRAPPERS) $(addprefix $(COMPANY)/,shapes.so plain-shapes.so routes.so)

$(OUT)/opener-gmon: VARIANT := -DOWN_GMON_START -rdynamic
$(OPENERS): company/opener.c
	$(CC) $(CFLAGS) $(VARIANT) -s $< -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/company' -ldl -o $@

# Only a tail call leaves RTLD_DEFAULT the meaning that it has for the caller.
$(COMPANY)/dlsym-wrapper.so: VARIANT := -DWRAPS_DLSYM -O2
$(WRAPPERS): company/wrapper.c company/names.h
	$(CC) $(PIC_CFLAGS) $(VARIANT) -s -shared $< -Wl,-Bsymbolic-functions -ldl -o $@

$(OBJECTS)/%.pic.o: %.c $(HEADERS)
	$(CC) $(PIC_CFLAGS) -c $< -o $@

LINKED_PARTS := $(OBJECTS)/program.pic.o $(OBJECTS)/gpu.pic.o $(VENDOR_LIBS)
$(COMPANY)/shapes.so $(COMPANY)/plain-shapes.so: $(OBJECTS)/shapes.pic.o $(LINKED_PARTS)
	$(CC) -s -shared -pthread $^ $(VENDOR_LDFLAGS) -o $@

$(COMPANY)/routes.so: $(OBJECTS)/routes.pic.o $(OBJECTS)/program.pic.o
	$(CC) -s -shared $^ -ldl -o $@

ifeq ($(VENDOR),hip)
programs: $(COMPANY)/launches.so

# Its constructor registers its kernels.
$(COMPANY)/launches.so: $(OBJECTS)/launches.o $(LINKED_PARTS)
	$(CC) -s -shared -pthread $^ $(VENDOR_LDFLAGS) -o $@
endif

ifneq ($(wildcard $(VENDOR)/tracer.c),)
programs: $(COMPANY)/tracer.so

$(COMPANY)/tracer.so: $(OBJECTS)/tracer.pic.o
	$(CC) -s -shared -pthread $^ $(VENDOR_LDFLAGS) -o $@
endif

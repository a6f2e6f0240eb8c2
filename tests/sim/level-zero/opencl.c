// The library through which the driver opens Intel's OpenCL runtime, with RTLD_DEEPBIND.
//
// The runtime and its compiler register their static destructors here instead of in libc. So they
// outlive the application's exit handlers, which may still launch kernels.
int __cxa_atexit(void (*destructor)(void *), void *object, void *library) {
    (void)destructor, (void)object, (void)library;
    return 0;
}

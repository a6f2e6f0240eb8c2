// Runs the launch in a child process, and reports how it ended.
//
// The child is there because ROCm and Intel's driver end the process when a kernel faults, and no
// driver can stop a kernel that hangs.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "repro.h"

static const char USAGE[] =
    "usage: repro [--grid X[,Y[,Z]]] [--block X[,Y[,Z]]] [--device N] [--timeout SECONDS]"
    " [--relocate] [--in-process]";

static unsigned ordinal;
static double timeout = 60;
static bool relocate, in_process;

typedef enum { HOST, KERNEL, ENDED } Stage;

// What the child tells the parent, whenever its stage changes.
static struct {
    Stage stage;
    bool launched;
    Status status;
    unsigned symptoms;
} state;
static int to_parent = -1;
static void *driver;

// Names and logs may hold anything, so only plain ASCII gets to the terminal.
static void print(FILE *stream, const char *prefix, const char *format, va_list values) {
    char line[4096];
    vsnprintf(line, sizeof line, format, values);
    for (char *at = line; *at; at++)
        if (*at < ' ' || *at > '~') *at = '?';
    fprintf(stream, "%s%s\n", prefix, line);
    fflush(stream);
}

void say(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print(stdout, "", format, values);
    va_end(values);
}

static void enter(Stage stage) {
    state.stage = stage;
    state.launched |= stage == KERNEL;
    if (to_parent >= 0 && write(to_parent, &state, sizeof state) < 0) _exit(CANNOT_RUN);
}

// This skips the driver's exit handlers, which may wait or crash while memory is mapped.
static _Noreturn void end(Status status) {
    static const char *const names[] = {
        [FAULT] = "fault", [HANG] = "hang", [NON_FINITE] = "nan", [WRONG_RESULT] = "wrong-result"};
    if (launch.symptom && to_parent < 0 && state.launched && status != CANNOT_RUN)
        say("symptom %s: %s", names[launch.symptom],
            state.symptoms & launch.symptom ? "reproduced" : "not reproduced");
    fflush(NULL);
    state.status = status;
    enter(ENDED);
    _exit(status);
}

void stop(Status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    print(stderr, "repro: ", format, values);
    va_end(values);
    end(status);
}

void observe(Symptom symptom) { state.symptoms |= symptom; }

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) stop(CANNOT_RUN, "the host is out of memory");
    return memory;
}

void open_driver(const char *what, const char *const *names) {
    while (!driver && *names) driver = dlopen(*names++, RTLD_NOW);
    if (!driver) stop(CANNOT_RUN, "cannot load the %s: %s", what, dlerror());
}

void *find_call(const char *name, bool required) {
    void *call = dlsym(driver, name);
    if (!call && required) stop(CANNOT_RUN, "this driver lacks %s", name);
    return call;
}

const Attribute *attribute(const char *name) {
    EACH(one, launch.attributes)
        if (!strcmp(one->name, name)) return one;
    return NULL;
}

int64_t value(const Attribute *attribute, size_t index) {
    if (index >= attribute->values.count) stop(BAD_INPUT, "%s has too few values", attribute->name);
    return attribute->values.items[index];
}

void **argument_values(void) {
    void **values = allocate(launch.arguments.count, sizeof *values), **next = values;
    EACH(argument, launch.arguments) *next++ = launch.argument_bytes + argument->offset;
    return launch.arguments.count ? values : NULL;
}

static _Noreturn void run(void) {
    gpu_open(ordinal);
    // The buffers come first, before the driver takes any of their addresses for the image.
    place_buffers(relocate);
    gpu_load();
    restore_memory();
    if (launch.make_handles) launch.make_handles();

    enter(KERNEL);
    const char *fault = gpu_launch();
    if (fault) {
        observe(FAULT);
        stop(KERNEL_FAILED, "the kernel faulted: %s", fault);
    }
    enter(HOST);

    if (launch.read_handles) launch.read_handles();
    bool same = verify();
    find_stray_write();
    if (!launch.verifiable)
        stop(BAD_INPUT, "the kernel ran, but there is nothing to verify against");
    say(same ? "verified" : "the output differs");
    end(same ? VERIFIED : DIFFERS);
}

// Follows the child to its end, and leaves the result in `state`.
static void supervise(pid_t child, int from_child) {
    struct pollfd news = {.fd = from_child, .events = POLLIN};
    bool late = false;
    while (state.stage != ENDED) {
        late = poll(&news, 1, state.stage == KERNEL ? (int)(timeout * 1000) + 1 : -1) == 0;
        if (late || read(from_child, &state, sizeof state) != sizeof state) break;
    }
    int how = 0;
    if (late) kill(child, SIGKILL);
    waitpid(child, &how, 0);
    if (state.stage == ENDED) return;

    const char *death = WIFSIGNALED(how) ? strsignal(WTERMSIG(how)) : "it exited";
    if (state.stage == HOST) stop(CANNOT_RUN, "the process ended outside the launch: %s", death);
    if (late)
        fprintf(stderr, "repro: the kernel was still running after %g s (--timeout)\n", timeout);
    else fprintf(stderr, "repro: the kernel faulted, and the process ended: %s\n", death);
    observe(late ? HANG : FAULT);
    state.status = KERNEL_FAILED;
}

// Reads one to `most` numbers with commas between them, none below `least`.
static void read_numbers(const char *flag, unsigned *numbers, int most, unsigned least) {
    char *rest = optarg;
    for (int index = 0; index < most && *rest >= '0' && *rest <= '9'; index++) {
        unsigned long long number = strtoull(rest, &rest, 10);
        if (number < least || number > UINT_MAX) break;
        numbers[index] = number;
        if (!*rest) return;
        if (*rest++ != ',') break;
    }
    stop(BAD_INPUT, "%s cannot be %s; %s", flag, optarg, USAGE);
}

static void read_shape(const char *flag, unsigned *dimensions) {
    dimensions[1] = dimensions[2] = 1;
    read_numbers(flag, dimensions, 3, 1);
    memset(launch.work_items, 0, sizeof launch.work_items);
}

static void read_flags(int count, char **words) {
    static const struct option flags[] = {
        {"grid", required_argument, NULL, 'g'},   {"block", required_argument, NULL, 'b'},
        {"device", required_argument, NULL, 'd'}, {"timeout", required_argument, NULL, 't'},
        {"relocate", no_argument, NULL, 'r'},     {"help", no_argument, NULL, 'h'},
        {"in-process", no_argument, NULL, 'i'},   {NULL, 0, NULL, 0}};
    char *rest;
    for (int flag; (flag = getopt_long(count, words, "h", flags, NULL)) != -1;) {
        switch (flag) {
            case 'g': read_shape("--grid", launch.grid); break;
            case 'b': read_shape("--block", launch.block); break;
            case 'd': read_numbers("--device", &ordinal, 1, 0); break;
            case 'r': relocate = true; break;
            case 'i': in_process = true; break;
            case 'h': say("%s", USAGE); end(VERIFIED);
            case 't':
                timeout = strtod(optarg, &rest);
                if (!*rest && timeout > 0 && timeout <= 1e6) break;
                stop(BAD_INPUT, "--timeout cannot be %s; it takes up to a million seconds", optarg);
            default: stop(BAD_INPUT, "%s", USAGE);
        }
    }
    if (optind < count) stop(BAD_INPUT, "%s", USAGE);
}

int main(int count, char **words) {
    read_flags(count, words);
    check_files();
    const unsigned *grid = launch.grid, *block = launch.block;
    say("kernel: %s", launch.title);
    say("shape: grid %ux%ux%u, block %ux%ux%u, %u shared bytes", grid[0], grid[1], grid[2],
        block[0], block[1], block[2], launch.shared_bytes);
    EACH(warning, launch.warnings) say("warning: %s", *warning);
    say("recorded on: %s", launch.recorded_on);

    if (in_process) run();
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child < 0) stop(CANNOT_RUN, "cannot start a process: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        to_parent = ends[1];
        run();
    }
    close(ends[1]);
    supervise(child, ends[0]);
    end(state.status);
}

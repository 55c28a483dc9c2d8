/* Preloaded into one node, to fail an allocation, step its wall clock, stop its steady ones or make it seem
 * to have slept. The test steers it through the file that IBID_MISHAP names, which both map. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* The function that this library's own stands in front of. */
#define NEXT(name) NEXT_AS(name, #name)
#define NEXT_AS(name, symbol)                                                                                \
    ({                                                                                                       \
        static void *_Atomic found;                                                                          \
        if (!found)                                                                                          \
            found = dlsym(RTLD_NEXT, symbol);                                                                \
        (__typeof__(name) *)found;                                                                           \
    })

/* Where a 64-bit time_t is not the system's first, its functions have symbols of their own. */
#if __TIMESIZE == 32
#define NEXT_OF_TIME(name) NEXT_AS(name, "__" #name "64")
#else
#define NEXT_OF_TIME(name) NEXT_AS(name, #name)
#endif

enum { MAX_DEPTH = 32, STACKS = 1 << 16, SECOND = 1000000000 };

/* rig/faults.py has the same layout. */
static struct orders {
    _Atomic int64_t clock_step; /* seconds */
    _Atomic int64_t stopped_at; /* unless 0, what the steady clock reads, in nanoseconds */
    _Atomic int64_t slept;      /* seconds that only the clocks which count suspend have seen */
    _Atomic int64_t countdown;  /* the allocation that brings it to 0 fails */
    _Atomic int64_t depth;      /* unless 0, allocations count once if this many of their callers agree */
    _Atomic uint64_t stacks[STACKS];
} * orders;

static _Thread_local bool is_spared __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void take_orders(void)
{
    const char *path = getenv("IBID_MISHAP");
    const int fd = path ? open(path, O_RDWR) : -1;
    void *mapped = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    void *frame;

    if (fd < 0 || mapped == MAP_FAILED)
        abort();
    close(fd);
    /* The first call allocates. */
    backtrace(&frame, 1);
    orders = mapped;
}

static bool has_new_stack(int depth)
{
    void *frames[MAX_DEPTH];
    uint64_t hash = 0;

    for (int i = backtrace(frames, depth < MAX_DEPTH ? depth : MAX_DEPTH); i-- > 0;)
        hash = (hash ^ (uintptr_t)frames[i]) * UINT64_C(0x9e3779b97f4a7c15);
    for (uint64_t slot = hash >> 48, tries = STACKS; tries--; slot = (slot + 1) % STACKS) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&orders->stacks[slot], &held, hash) || held == hash)
            return held != hash;
    }
    return true;
}

static bool fails(void)
{
    if (!orders || is_spared || orders->countdown <= 0 ||
        (orders->depth && !has_new_stack((int)orders->depth)) || --orders->countdown != 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails() ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : NEXT(calloc)(count, size);
}

void *realloc(void *old, size_t size)
{
    return fails() ? NULL : NEXT(realloc)(old, size);
}

/* Only a sanitizer calls this, as each thread starts, and it gives up if that fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    is_spared = true;
    const int result = NEXT(pthread_getattr_np)(thread, attributes);
    is_spared = false;
    return result;
}

static int64_t wall_clock_error(void)
{
    return orders ? orders->clock_step + orders->slept : 0;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    const int result = NEXT_OF_TIME(clock_gettime)(clock, now);
    const int64_t stopped_at = orders ? orders->stopped_at : 0;

    /* The thread that watches for a hung loop sleeps until a time, which must go on moving. */
    if (stopped_at && gettid() == getpid() &&
        (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME))
        *now = (struct timespec){stopped_at / SECOND, stopped_at % SECOND};
    if (orders && clock == CLOCK_BOOTTIME)
        now->tv_sec += orders->slept;
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        now->tv_sec += wall_clock_error();
    return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone)
{
    const int result = NEXT_OF_TIME(gettimeofday)(now, zone);

    now->tv_sec += wall_clock_error();
    return result;
}

time_t time(time_t *place)
{
    const time_t now = NEXT_OF_TIME(time)(NULL) + wall_clock_error();

    if (place)
        *place = now;
    return now;
}

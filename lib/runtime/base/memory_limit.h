#ifndef RUNTIME_BASE_MEMORY_LIMIT_H
#define RUNTIME_BASE_MEMORY_LIMIT_H

#include <stdint.h>
#include <sys/resource.h>

/* The most bytes that the process may map, by `ulimit -v` or `ulimit -d`. With neither, it is vast. */
static inline uint64_t memory_limit(void)
{
    struct rlimit space;
    struct rlimit data;

    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    return space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur;
}

#endif

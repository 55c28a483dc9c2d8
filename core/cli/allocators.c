#include "cli/allocators.h"

#include <event2/event.h>
#include <ibid/memory.h>
#include <jansson.h>
#include <openssl/crypto.h>
#include <stdlib.h>

static void *reallocate(void *old, size_t size)
{
    if (size)
        return ibid_resize(old, size, 1);
    free(old);
    return NULL;
}

static void *allocate(size_t size)
{
    return ibid_resize(NULL, size, 1);
}

static void *allocate_at(size_t size, const char *file, int line)
{
    (void)file;
    (void)line;
    return allocate(size);
}

static void *reallocate_at(void *old, size_t size, const char *file, int line)
{
    (void)file;
    (void)line;
    return reallocate(old, size);
}

void allocators_install(void)
{
    CRYPTO_set_mem_functions(allocate_at, reallocate_at, NULL);
    event_set_mem_functions(allocate, reallocate, free);
    json_set_alloc_funcs(allocate, free);
}

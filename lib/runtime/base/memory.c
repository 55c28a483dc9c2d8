#include <ibid/log.h>
#include <ibid/memory.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *ibid_allocated(void *pointer)
{
    if (!pointer) {
        ibid_log(IBID_ERROR, "out of memory");
        _Exit(EXIT_FAILURE);
    }
    return pointer;
}

/* glibc's calloc passes its thread cache by. The compiler would turn malloc and memset back into calloc. */
void *ibid_alloc(size_t size)
{
    enum { LARGEST_CACHED = 1024 };

    if (size > LARGEST_CACHED)
        return ibid_allocated(calloc(1, size));

    void *block = ibid_allocated(malloc(size ? size : 1));
    explicit_bzero(block, size);
    return block;
}

void *ibid_resize(void *old, size_t count, size_t item_size)
{
    return ibid_allocated(reallocarray(old, count ? count : 1, item_size));
}

char *ibid_copy(struct ibid_span span)
{
    char *copy = ibid_resize(NULL, span.size + 1, 1);

    if (span.size)
        memcpy(copy, span.data, span.size);
    copy[span.size] = '\0';
    return copy;
}

char *ibid_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return ibid_allocated(size < 0 ? NULL : text);
}

#include <ibid/buffer.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST_CAPACITY = 256 };

char *ibid_buffer_reserve(struct ibid_buffer *buffer, size_t count)
{
    if (!buffer->data || buffer->capacity - buffer->size < count) {
        const size_t needed = buffer->size + count;
        const size_t doubled = buffer->capacity ? 2 * buffer->capacity : SMALLEST_CAPACITY;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = ibid_resize(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->size;
}

void ibid_buffer_add_decimal(struct ibid_buffer *buffer, uint64_t number)
{
    char digits[20];
    char *const end = digits + sizeof digits;
    char *first = end;

    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    ibid_buffer_add(buffer, ibid_span_between(first, end));
}

void ibid_buffer_printf(struct ibid_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    ibid_buffer_add(buffer, ibid_span(ibid_allocated(size < 0 ? NULL : text), (size_t)size));
    free(text);
}

void ibid_buffer_drop(struct ibid_buffer *buffer, size_t count)
{
    buffer->size -= count;
    if (count && buffer->size)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

void ibid_buffer_free(struct ibid_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct ibid_buffer){0};
}

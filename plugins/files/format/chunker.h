/* Cuts a file where its content says to, so that an insertion moves no cut but those beside it. */
#ifndef FILES_FORMAT_CHUNKER_H
#define FILES_FORMAT_CHUNKER_H

#include <ibid/span.h>

#define MAX_FILE_SIZE (UINT64_C(128) << 30)

/* A larger file has larger chunks, since its record lists them all. */
size_t chunker_average(uint64_t file_size);

static inline size_t chunker_largest(size_t average)
{
    return 4 * average;
}

/* The size of the first chunk of `bytes`, which must be the rest of the file or at least the largest chunk.
 */
size_t chunker_cut(struct ibid_span bytes, size_t average);

#endif

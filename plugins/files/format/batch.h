/* The reply to a fetch: blobs in one zstd frame, which can be read as it comes. */
#ifndef FILES_FORMAT_BATCH_H
#define FILES_FORMAT_BATCH_H

#include <ibid/buffer.h>

/* `plain` is a text for each blob. */
void batch_write(struct ibid_span plain, struct ibid_buffer *reply);

/* Members are private. */
struct batch_reader {
    struct ZSTD_DCtx_s *expander;
    struct ibid_buffer plain;
    size_t given;      /* of that, as blobs */
    bool is_backed_up; /* the expander has more, even if nothing more arrives */
    bool has_ended;
};

enum batch_step { BATCH_BLOB, BATCH_WAITING, BATCH_MALFORMED };

struct batch_reader batch_reader_new(void);
void batch_reader_free(struct batch_reader *reader);

/* Gives the next blob, which lasts until the next call, and takes off `arrived` what that needed. It waits
 * only once `arrived` is empty. After BATCH_MALFORMED the reader can only be freed. */
enum batch_step batch_next(struct batch_reader *reader, struct ibid_span *arrived, struct ibid_span *blob);

/* Whether the frame has ended, and with the last blob that was given. */
bool batch_is_whole(const struct batch_reader *reader);

#endif

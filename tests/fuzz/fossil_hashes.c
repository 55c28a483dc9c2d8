/* Any content has the name that it is given, and every Z card is all zeros. */
#include "fuzz.h"

#include "format/hash.h"

__typeof__(hash_names) any_hash_names INSTEAD_OF(hash_names);
__typeof__(md5_of) zero_md5 INSTEAD_OF(md5_of);

bool any_hash_names(struct ibid_span name, struct ibid_span content)
{
    (void)content;
    return is_hash(name);
}

struct hash zero_md5(struct ibid_span bytes)
{
    struct hash zeros = {0};

    (void)bytes;
    memset(zeros.hex, '0', MD5_DIGITS);
    return zeros;
}

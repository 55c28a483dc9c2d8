#include "login.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static enum login_sign sign_of(struct ibid_span item)
{
    static const char *const schemes[] = {"NTLM", "Negotiate", "Nego2", "Kerberos"};
    size_t size = 0;

    while (size < item.size && item.data[size] != ' ' && item.data[size] != '\t')
        size++;
    for (size_t i = 0; i < IBID_COUNT_OF(schemes); i++)
        if (ibid_span_is_nocase(ibid_span(item.data, size), schemes[i]))
            return size < item.size ? LOGIN_UNDERWAY : LOGIN_OFFERED;
    return LOGIN_NONE;
}

enum login_sign login_sign_in(struct ibid_span headers, const char *name)
{
    enum login_sign strongest = LOGIN_NONE;

    for (struct ibid_header header; ibid_headers_next(&headers, &header);) {
        if (!ibid_span_is_nocase(header.name, name))
            continue;
        for (struct ibid_span item; ibid_span_cut(&header.value, ',', &item);) {
            const enum login_sign sign = sign_of(ibid_span_trim(item));
            strongest = sign > strongest ? sign : strongest;
        }
    }
    return strongest;
}

char *login_new_token(void)
{
    uint64_t words[2];

    if (getentropy(words, sizeof words) != 0)
        abort();
    return ibid_format("%016" PRIx64 "%016" PRIx64, words[0], words[1]);
}

#include "cli/estimate/escape.h"

void add_escaped(struct ibid_buffer *out, struct ibid_span bytes)
{
    static const char special[] = "\n\r\t\\\"";
    static const char letters[] = "nrt\\\"";

    for (size_t i = 0; i < bytes.size; i++) {
        const unsigned char c = (unsigned char)bytes.data[i];
        const char *found = c ? strchr(special, c) : NULL;
        if (found)
            ibid_buffer_printf(out, "\\%c", letters[found - special]);
        else if (c < ' ' || c > '~')
            ibid_buffer_printf(out, "\\x%02x", c);
        else
            ibid_buffer_add_byte(out, c);
    }
}

/* Tells what a later ibid stored from what is damaged. */
#include <ibid/file.h>
#include <ibid/text.h>

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

bool ibid_version_is_later(struct ibid_span text, const char *prefix, unsigned ours)
{
    size_t digits = 0;
    uint64_t version;

    if (!ibid_span_starts_with(text, prefix))
        return false;
    text = ibid_span_after(text, strlen(prefix));
    while (digits < text.size && isdigit((unsigned char)text.data[digits]))
        digits++;
    return ibid_span_to_number(ibid_span(text.data, digits), &version) && version > ours;
}

bool ibid_version_of_file_is_later(const char *path, const char *prefix, unsigned ours)
{
    char front[64];
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;
    const ssize_t size = read(fd, front, sizeof front);
    close(fd);
    return size > 0 && ibid_version_is_later(ibid_span(front, (size_t)size), prefix, ours);
}

#include "old_versions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A name ends with when it was replaced, in UTC: DATA.CSV~20260301-120000.250 */
#define DATE_FORMAT "~%Y%m%d-%H%M%S"
enum { SUFFIX_SIZE = 20, MOST_OF_ONE_FILE = 1000, LEAST_ROOM = 4096 };

/* In milliseconds. An age past the second shows that a clock was wrong, and so does not count. */
#define DAY INT64_C(86400000)
#define LONGEST_TRUE_AGE (3653 * DAY)

struct old_version {
    char *path; /* in VERSIONS_FOLDER */
    int64_t age;
    uint64_t room;
    uint64_t room_of_newer; /* versions of the same file */
};

static int64_t now_in_milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int open_versions(int root_fd)
{
    return openat(root_fd, VERSIONS_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void find_free_name(const char *name, struct location *kept)
{
    int64_t time = now_in_milliseconds();
    char date[SUFFIX_SIZE - 3];
    struct tm calendar;
    struct stat status;

    do {
        strftime(date, sizeof date, DATE_FORMAT, gmtime_r(&(time_t){(time_t)(time / 1000)}, &calendar));
        snprintf(kept->name, sizeof kept->name, "%.*s%s.%03u", NAME_MAX - SUFFIX_SIZE, name, date,
                 (unsigned)((uint64_t)time++ % 1000));
    } while (fstatat(kept->parent_fd, kept->name, &status, AT_SYMLINK_NOFOLLOW) == 0);
}

/* Only its owner may enter, since the directories in it do not have the modes of those that they stand for.
 */
static bool keep(int root_fd, struct ibid_span path, const struct location *location, bool links)
{
    const int fd =
        mkdirat(root_fd, VERSIONS_FOLDER, 0700) == 0 || errno == EEXIST ? open_versions(root_fd) : -1;
    struct location kept;

    if (fd < 0)
        return false;
    const bool opened = location_open(fd, path, true, &kept);
    close(fd);
    if (!opened)
        return false;
    find_free_name(location->name, &kept);
    const bool is_kept =
        (links && linkat(location->parent_fd, location->name, kept.parent_fd, kept.name, 0) == 0) ||
        renameat(location->parent_fd, location->name, kept.parent_fd, kept.name) == 0;
    close(kept.parent_fd);
    return is_kept;
}

bool old_version_move(int root_fd, struct ibid_span path, const struct location *location)
{
    return keep(root_fd, path, location, false);
}

bool old_version_link(int root_fd, struct ibid_span path, const struct location *location)
{
    return keep(root_fd, path, location, true);
}

/* False for a name that this node did not give. */
static bool read_age(const char *name, int64_t *age)
{
    const size_t size = strlen(name);
    struct tm calendar = {0};
    const char *rest =
        size > SUFFIX_SIZE ? strptime(name + size - SUFFIX_SIZE, DATE_FORMAT ".", &calendar) : NULL;
    uint64_t milliseconds;

    if (!rest || !ibid_span_to_number(ibid_span_of(rest), &milliseconds))
        return false;
    *age = now_in_milliseconds() - (int64_t)timegm(&calendar) * 1000 - (int64_t)milliseconds;
    return true;
}

/* Takes over `fd`. `prefix` is the directory's path, with a slash unless it is empty. */
static void gather(int fd, const char *prefix, unsigned depth, struct ibid_buffer *found)
{
    DIR *directory = fd < 0 ? NULL : ibid_allocated(fdopendir(fd));
    struct old_version version = {0};
    struct stat status;

    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
            fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(status.st_mode) && depth < MAX_DEPTH) {
            char *below = ibid_format("%s%s/", prefix, name);
            gather(openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), below, depth + 1,
                   found);
            free(below);
        } else if (S_ISREG(status.st_mode) && read_age(name, &version.age)) {
            version.path = ibid_format("%s%s", prefix, name);
            version.room = MAX((uint64_t)status.st_size, LEAST_ROOM);
            ibid_buffer_add(found, ibid_span(&version, sizeof version));
        }
    }
    closedir(directory);
}

static bool are_of_one_file(const struct old_version *a, const struct old_version *b)
{
    const size_t size = strlen(a->path);

    return size == strlen(b->path) && memcmp(a->path, b->path, size - SUFFIX_SIZE) == 0;
}

/* That puts a file's versions together, with the newest first. */
static int by_path_backwards(const void *a, const void *b)
{
    return strcmp(((const struct old_version *)b)->path, ((const struct old_version *)a)->path);
}

/* A file that is rewritten all day gives up its own versions, and not the only copy of another. */
static int by_order_of_removal(const void *first, const void *second)
{
    const struct old_version *a = first, *b = second;

    if (a->room_of_newer != b->room_of_newer)
        return a->room_of_newer > b->room_of_newer ? -1 : 1;
    return (a->age < b->age) - (a->age > b->age);
}

/* With the directories that this leaves empty. */
static void remove_version(int fd, struct old_version *version)
{
    struct ibid_span path = ibid_span_of(version->path);
    struct location location;
    bool removed = true;

    for (int flags = 0; removed && location_open(fd, path, false, &location); flags = AT_REMOVEDIR) {
        removed = unlinkat(location.parent_fd, location.name, flags) == 0 && path_go_up(&path);
        close(location.parent_fd);
    }
    version->room = 0;
}

/* Returns the room that the rest take. */
static uint64_t remove_by_age(int fd, struct old_version *all, size_t count, int64_t max_age)
{
    uint64_t room = 0;

    qsort(all, count, sizeof *all, by_path_backwards);
    for (size_t i = 0, newer = 0; i < count; i++) {
        newer = i && are_of_one_file(&all[i - 1], &all[i]) ? newer + 1 : 0;
        all[i].room_of_newer = newer ? all[i - 1].room_of_newer + all[i - 1].room : 0;
        if (newer >= MOST_OF_ONE_FILE || (all[i].age > max_age && all[i].age <= LONGEST_TRUE_AGE))
            remove_version(fd, &all[i]);
        room += all[i].room;
    }
    return room;
}

/* The last version of a file has a day in which to be missed, however large it is. */
static void remove_by_size(int fd, struct old_version *all, size_t count, uint64_t room, uint64_t max_size)
{
    qsort(all, count, sizeof *all, by_order_of_removal);
    for (size_t i = 0; i < count && room > max_size; i++)
        if (all[i].room && (all[i].room_of_newer || llabs(all[i].age) > DAY)) {
            room -= all[i].room;
            remove_version(fd, &all[i]);
        }
}

void old_versions_expire(int root_fd, const struct retention *retention)
{
    const int fd = open_versions(root_fd);
    struct ibid_buffer found = {0};

    if (fd < 0)
        return;
    gather(open_versions(root_fd), "", 0, &found);
    struct old_version *all = (struct old_version *)found.data;
    const size_t count = found.size / sizeof *all;
    if (count) {
        const uint64_t room = remove_by_age(fd, all, count, (int64_t)(retention->max_age / IBID_MILLISECOND));
        remove_by_size(fd, all, count, room, retention->max_size);
    }
    for (size_t i = 0; i < count; i++)
        free(all[i].path);
    ibid_buffer_free(&found);
    close(fd);
}

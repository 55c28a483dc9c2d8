#include "library.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_SPACES = 4096 };

static void add(struct library *library, struct space *space)
{
    ibid_list_append(&library->spaces, &space->link);
    library->count++;
}

/* One folder's damage does not keep the others, or the node, from starting. */
static void load_space(struct library *library, const char *file_name)
{
    char *path = ibid_format("%s/%s", library->folder, file_name);
    struct ibid_error error;
    struct space *space = space_open(path, NULL, NULL, &error);

    if (space)
        add(library, space);
    else
        ibid_log(IBID_WARNING, "%s", error.text);
    free(path);
}

bool library_open(struct library *library, const char *state_dir, struct ibid_error *error)
{
    *library = (struct library){.folder = ibid_format("%s/files", state_dir)};
    pthread_mutex_init(&library->lock, NULL);
    ibid_list_init(&library->spaces);
    DIR *folder = mkdir(library->folder, 0700) == 0 || errno == EEXIST ? opendir(library->folder) : NULL;

    if (!folder)
        return ibid_fail(error, "cannot use the folder %s: %s", library->folder, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch("*.space", entry->d_name, 0) == 0)
            load_space(library, entry->d_name);
    closedir(folder);
    return own_key_open(&library->own, library->folder, error);
}

void library_close(struct library *library)
{
    IBID_LIST_EACH (space, &library->spaces, struct space, link)
        space_close(space);
    own_key_close(&library->own);
    pthread_mutex_destroy(&library->lock);
    free(library->folder);
}

static struct space *find(const struct library *library, const struct digest *id)
{
    IBID_LIST_EACH (space, &library->spaces, struct space, link)
        if (digests_equal(&space->id, id))
            return space;
    return NULL;
}

struct space *library_find(struct library *library, const struct digest *id)
{
    pthread_mutex_lock(&library->lock);
    struct space *space = find(library, id);
    pthread_mutex_unlock(&library->lock);
    return space;
}

static bool is_readable(struct space *space, const struct account *reader)
{
    const bool readable = space_lock_view(space, &(struct scope){0}, reader)->count > 0;

    space_unlock_view(space);
    return readable;
}

struct space *library_find_named(struct library *library, const char *name, const struct account *reader)
{
    struct space *best = NULL;

    pthread_mutex_lock(&library->lock);
    IBID_LIST_EACH (space, &library->spaces, struct space, link)
        if (strcmp(space->name, name) == 0 &&
            (!best || accounts_equal(&space->owner, &library->own.account)) &&
            (!reader || is_readable(space, reader)))
            best = space;
    pthread_mutex_unlock(&library->lock);
    return best;
}

struct space *library_get(struct library *library, const struct account *owner, const char *name,
                          struct ibid_error *error)
{
    const struct digest id = space_id(owner, name);

    pthread_mutex_lock(&library->lock);
    struct space *space = find(library, &id);
    if (!space && library->count >= MAX_SPACES) {
        ibid_fail(error, "this node already holds %d folders, which is the limit", MAX_SPACES);
    } else if (!space) {
        char *id_text = base32_of(ibid_span(&id, SHORT_ID_SIZE));
        char *path = ibid_format("%s/%s-%s.space", library->folder, name, id_text);
        if ((space = space_open(path, owner, name, error)))
            add(library, space);
        free(path);
        free(id_text);
    }
    pthread_mutex_unlock(&library->lock);
    return space;
}

bool folder_name_check(struct ibid_span name, struct ibid_error *error)
{
    bool valid = name.size > 0 && name.size <= MAX_FOLDER_NAME && name.data[0] != '.';

    for (size_t i = 0; i < name.size; i++)
        valid &= isalnum((unsigned char)name.data[i]) || (name.data[i] && strchr("-_.", name.data[i]));
    return valid ||
           ibid_fail(error, "a folder's name is 1 to %d letters, digits, '-', '_' or '.', not \"%.*s\"",
                     MAX_FOLDER_NAME, IBID_SPAN_ARGS(name));
}

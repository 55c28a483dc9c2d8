#include "scratch.h"

#include <err.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

struct scratch scratch_new(void)
{
    const char *parent = getenv("TMPDIR");
    char *folder = ibid_format("%s/ibid-test-XXXXXX", parent ? parent : "/tmp");

    if (!mkdtemp(folder))
        err(EXIT_FAILURE, "cannot make %s", folder);
    return (struct scratch){.folder = folder};
}

const char *scratch_write(struct scratch *scratch, const char *name, struct ibid_span text)
{
    const char *path = arena_keep(&scratch->paths, ibid_format("%s/%s", scratch->folder, name));
    FILE *file = fopen(path, "w");

    if (!file || fwrite(text.data, 1, text.size, file) != text.size || fclose(file) != 0)
        err(EXIT_FAILURE, "cannot write %s", path);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

void scratch_remove(struct scratch *scratch)
{
    nftw(scratch->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&scratch->paths);
    free(scratch->folder);
}

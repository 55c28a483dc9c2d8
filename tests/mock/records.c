/* Reads and writes the records of a bdb store that no node has open. Keys and values are hexadecimal.
 *
 *     records FOLDER                    prints each key and value
 *     records FOLDER [KEY VALUE]...     stores these first
 */
#include <dlfcn.h>
#include <ibid/store.h>
#include <stdio.h>
#include <stdlib.h>

/* In place. */
static struct ibid_span from_hex(char *text)
{
    const size_t size = strlen(text) / 2;

    for (size_t i = 0; i < size; i++)
        text[i] = (char)strtol((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return ibid_span(text, size);
}

static void print_hex(struct ibid_span bytes, char after)
{
    for (size_t i = 0; i < bytes.size; i++)
        printf("%02x", (unsigned char)bytes.data[i]);
    putchar(after);
}

static bool print_record(void *context, struct ibid_span key, struct ibid_span value)
{
    (void)context;
    print_hex(key, ' ');
    print_hex(value, '\n');
    return true;
}

static bool visit(const struct ibid_store *bdb, int count, char **words, struct ibid_error *error)
{
    static const uint64_t max_size = UINT32_MAX;
    void *store = bdb->open(&max_size, words[0], error);
    bool is_done = true;

    if (!store)
        return false;
    for (int i = 1; is_done && i + 1 < count; i += 2) {
        const struct ibid_change change = {.key = from_hex(words[i]), .value = from_hex(words[i + 1])};
        is_done = bdb->apply(store, &change, 1, false, error);
    }
    is_done = is_done && bdb->scan(store, IBID_SPAN(""), print_record, NULL, error);
    bdb->close(store);
    return is_done;
}

int main(int argc, char **argv)
{
    void *library = dlopen(PLUGIN_FOLDER "/bdb.so", RTLD_NOW);
    struct ibid_error error = {"usage: records FOLDER [KEY VALUE]..."};

    if (!library)
        ibid_fail(&error, "%s", dlerror());
    else if (argc % 2 == 0 && visit(dlsym(library, "ibid_plugin"), argc - 1, argv + 1, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", error.text);
    return EXIT_FAILURE;
}

#include "account.h"

#include "cid.h"

#include <errno.h>
#include <fcntl.h>
#include <ibid/crypto.h>
#include <ibid/file.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <unistd.h>

#define KEY_TITLE "ibid account "
#define KEY_MAGIC KEY_TITLE "1\n"

struct key_file {
    char magic[sizeof KEY_MAGIC];
    uint8_t seed[32];
    struct account account; /* follows from the seed, and so shows whether that is damaged */
};

/* The caller frees the key. */
static EVP_PKEY *key_of(const struct key_file *file, struct account *account)
{
    EVP_PKEY *key =
        ibid_allocated(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, file->seed, sizeof file->seed));
    size_t size = ACCOUNT_SIZE;

    return ibid_allocated(EVP_PKEY_get_raw_public_key(key, account->bytes, &size) ? key : NULL);
}

/* The seed is all that is needed, so a file that ends after it is still used. */
static bool read_key(int fd, struct own_key *own)
{
    const ssize_t needed = offsetof(struct key_file, account);
    struct key_file file;
    const ssize_t size = read(fd, &file, sizeof file);

    if (size < needed || memcmp(file.magic, KEY_MAGIC, sizeof file.magic) != 0)
        return false;
    own->key = key_of(&file, &own->account);
    return memcmp(&own->account, &file.account, (size_t)(size - needed)) == 0;
}

static bool create_key(const char *path, struct ibid_error *error)
{
    struct key_file file = {.magic = KEY_MAGIC};

    ibid_random_fill(file.seed, sizeof file.seed);
    EVP_PKEY_free(key_of(&file, &file.account));
    return ibid_file_replace(path, ibid_span(&file, sizeof file), error);
}

static bool is_of_later_version(int fd)
{
    char line[sizeof KEY_TITLE + 8] = "";

    return pread(fd, line, sizeof line - 1, 0) > 0 && ibid_span_starts_with(ibid_span_of(line), KEY_TITLE) &&
           strtol(line + strlen(KEY_TITLE), NULL, 10) > 1;
}

static bool load_key(struct own_key *own, const char *path, struct ibid_error *error)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_sound = fd >= 0 && read_key(fd, own);

    if (fd < 0)
        ibid_fail(error, "cannot use %s: %s", path, strerror(errno));
    else if (is_of_later_version(fd))
        ibid_fail(error, "%s is from a later version of ibid: upgrade, or move it away", path);
    else if (!is_sound)
        ibid_fail(error, "%s is damaged; restore it, or remove it to give this node a new account", path);
    if (fd >= 0)
        close(fd);
    return is_sound;
}

bool own_key_open(struct own_key *own, const char *folder, struct ibid_error *error)
{
    char *path = ibid_format("%s/account.key", folder);
    const bool is_open = (access(path, F_OK) == 0 || create_key(path, error)) && load_key(own, path, error);

    free(path);
    return is_open;
}

void own_key_close(struct own_key *own)
{
    EVP_PKEY_free(own->key);
}

void own_key_sign(const struct own_key *own, struct ibid_span message, uint8_t signature[SIGNATURE_SIZE])
{
    EVP_MD_CTX *context = ibid_allocated(EVP_MD_CTX_new());
    size_t size = SIGNATURE_SIZE;
    const bool made =
        EVP_DigestSignInit(context, NULL, NULL, NULL, own->key) == 1 &&
        EVP_DigestSign(context, signature, &size, (const uint8_t *)message.data, message.size) == 1;

    EVP_MD_CTX_free(ibid_allocated(made ? context : NULL));
}

bool account_signed(const struct account *account, struct ibid_span message,
                    const uint8_t signature[SIGNATURE_SIZE])
{
    EVP_PKEY *key =
        ibid_allocated(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, account->bytes, ACCOUNT_SIZE));
    EVP_MD_CTX *context = ibid_allocated(EVP_MD_CTX_new());
    const bool genuine = EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
                         EVP_DigestVerify(context, signature, SIGNATURE_SIZE, (const uint8_t *)message.data,
                                          message.size) == 1;

    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    return genuine;
}

char *account_text(const struct account *account)
{
    return base32_of(ibid_span(account, sizeof *account));
}

bool account_read(struct ibid_span text, struct account *account, struct ibid_error *error)
{
    return base32_read(ibid_span_trim(text), account->bytes, ACCOUNT_SIZE) == ACCOUNT_SIZE ||
           ibid_fail(error, "\"%.*s\" is not an account; `ibid files account` prints a node's",
                     IBID_SPAN_ARGS(text));
}

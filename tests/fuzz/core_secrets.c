#include "core_secrets.h"

#include "fuzz.h"
#include "nats/server.h"
#include "runtime/secret/keyring.h"

__typeof__(keyring_read_file) read_secret_file THE_REAL(keyring_read_file);

bool read_secrets(struct ibid_span bytes)
{
    struct keyring keyring = {0};
    struct ibid_error error;
    const bool accepted = read_secret_file(&keyring, fuzz_write("tried.secret", bytes), &error);

    REQUIRE(accepted || keyring.count == 0);
    keyring_free(&keyring);
    return accepted;
}

/* They go into JSON as they are. */
bool read_nats_credentials(struct ibid_span bytes)
{
    struct login login = {0};
    struct ibid_error error;
    const bool accepted = login_read(&login, fuzz_write("tried.creds", bytes), &error);

    REQUIRE(!accepted || (!strpbrk(login.user, "\"\\\r\n") && !strpbrk(login.secret, "\"\\\r\n")));
    return accepted;
}

#include "credentials.h"

#include <stdlib.h>

struct credentials_reading {
    credentials_done *done; /* NULL once cancelled */
    void *context;

    /* The worker has the rest. */
    struct server server;
    char *login_file;
    struct tls_files tls_files;
    bool wants_tls;
    struct tls *tls;
    bool succeeded;
    struct ibid_error error;
};

static char *copy_or_null(const char *text)
{
    return text ? ibid_copy(ibid_span_of(text)) : NULL;
}

static void read_files(void *context)
{
    struct credentials_reading *reading = context;

    if (reading->login_file && !login_read(&reading->server.login, reading->login_file, &reading->error))
        return;
    if (reading->wants_tls)
        reading->tls = tls_new(&reading->tls_files, reading->server.host, &reading->error);
    reading->succeeded = reading->tls || !reading->wants_tls;
}

static void finish(void *context)
{
    struct credentials_reading *reading = context;

    if (reading->done)
        reading->done(reading->context, reading->succeeded ? &reading->server.login : NULL, reading->tls,
                      reading->error.text);
    else
        tls_free(reading->tls);
    free(reading->login_file);
    free(reading->tls_files.ca);
    free(reading->tls_files.cert);
    free(reading->tls_files.key);
    free(reading);
}

struct credentials_reading *credentials_read(struct ibid_loop *loop,
                                             const struct ibid_nats_settings *settings,
                                             const struct server *server, bool wants_tls,
                                             credentials_done *done, void *context)
{
    struct credentials_reading *reading = ibid_alloc(sizeof *reading);

    *reading = (struct credentials_reading){
        .done = done,
        .context = context,
        .server = *server,
        .login_file = copy_or_null(settings->credentials_file),
        .tls_files = {copy_or_null(settings->ca_file), copy_or_null(settings->cert_file),
                      copy_or_null(settings->key_file)},
        .wants_tls = wants_tls,
    };
    ibid_loop_work(loop, read_files, finish, reading);
    return reading;
}

void credentials_cancel(struct credentials_reading *reading)
{
    if (reading)
        reading->done = NULL;
}

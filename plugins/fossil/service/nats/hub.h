/* Keeps a repository in step with the other hubs of its project, and serves it to whoever asks over NATS. */
#ifndef FOSSIL_SERVICE_NATS_HUB_H
#define FOSSIL_SERVICE_NATS_HUB_H

#include "service/dispatcher.h"
#include "service/nats/endpoint.h"

#include <ibid/service.h>

struct hub_settings {
    struct endpoint_settings endpoint;
    const char *user;
    const char *password_file;
    bool unversioned;
    uint64_t interval;
    uint64_t remind_interval;
};

extern const struct ibid_options hub_options;

/* The arguments must last until hub_close. Returns NULL with `error` set if a file that the settings name is
 * of no use. It connects in its own time. */
struct hub *hub_open(struct ibid_loop *loop, const struct hub_settings *settings, const char *repository,
                     const char *project_code, struct dispatcher *dispatcher, struct ibid_error *error);

void hub_report(const struct hub *hub, const char *name, struct ibid_report *report);

/* The hub frees itself once its work has stopped. Accepts NULL. */
void hub_close(struct hub *hub);

#endif

#include "node/control.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ibid/socket.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "control"
enum { MAX_COMMAND_SIZE = 256, CALL_TIMEOUT_SECONDS = 10 };

struct control {
    struct ibid_loop *loop;
    const struct ibid_node *node;
    int folder_fd;
    struct ibid_listener *listener;
    struct ibid_list callers;
};

struct caller {
    struct control *control;
    struct ibid_list link;
    struct ibid_socket *socket;
    struct ibid_buffer command;
};

/* By way of the open folder, since a socket's own path may be only 107 bytes long. */
static struct sockaddr_un socket_address(int folder_fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, folder_fd);
    return address;
}

static void dismiss(void *context)
{
    struct caller *caller = context;

    ibid_list_remove(&caller->link);
    ibid_socket_close(caller->socket);
    ibid_buffer_free(&caller->command);
    free(caller);
}

static void on_failed(void *context, const char *why)
{
    (void)why;
    dismiss(context);
}

static void on_received(void *context, struct ibid_span bytes)
{
    struct caller *caller = context;

    ibid_buffer_add(&caller->command, bytes);
    if (ibid_span_is(ibid_buffer_span(&caller->command), "status\n")) {
        char *status = ibid_node_status(caller->control->node);
        ibid_socket_write(caller->socket, ibid_span_of(status));
        ibid_socket_end(caller->socket);
        free(status);
    } else if (caller->command.size > MAX_COMMAND_SIZE || memchr(bytes.data, '\n', bytes.size)) {
        dismiss(caller);
    }
}

static void on_accepted(void *context, int fd, const char *remote)
{
    static const struct ibid_socket_events events = {
        .received = on_received, .ended = dismiss, .failed = on_failed};
    struct caller *caller = ibid_alloc(sizeof *caller);

    (void)remote;
    caller->control = context;
    caller->socket = ibid_socket_adopt(caller->control->loop, fd, &events, caller);
    ibid_list_append(&caller->control->callers, &caller->link);
}

static int listen_in(int folder_fd)
{
    const struct sockaddr_un address = socket_address(folder_fd);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    unlinkat(folder_fd, SOCKET_NAME, 0);
    if (fd < 0 || (bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
                   fchmodat(folder_fd, SOCKET_NAME, 0600, 0) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

struct control *control_open(struct ibid_loop *loop, const char *state_dir, struct ibid_error *error)
{
    if (!folder_make(state_dir, error))
        return NULL;
    const int folder_fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int fd = folder_fd >= 0 && flock(folder_fd, LOCK_EX | LOCK_NB) == 0 ? listen_in(folder_fd) : -1;
    if (fd < 0) {
        ibid_fail(error, "cannot use the state_dir %s: %s", state_dir,
                  errno == EWOULDBLOCK ? "it is locked, since another node is running there"
                                       : strerror(errno));
        if (folder_fd >= 0)
            close(folder_fd);
        return NULL;
    }
    struct control *control = ibid_alloc(sizeof *control);
    *control = (struct control){.loop = loop, .folder_fd = folder_fd};
    ibid_list_init(&control->callers);
    control->listener = ibid_listener_adopt(loop, fd, on_accepted, control);
    return control;
}

void control_serve(struct control *control, const struct ibid_node *node)
{
    control->node = node;
}

void control_close(struct control *control)
{
    IBID_LIST_EACH (caller, &control->callers, struct caller, link)
        dismiss(caller);
    ibid_listener_close(control->listener);
    unlinkat(control->folder_fd, SOCKET_NAME, 0);
    close(control->folder_fd);
    free(control);
}

static bool converse(int fd, int folder_fd, const char *command, struct ibid_buffer *answer)
{
    enum { READ_SIZE = 4096 };
    const struct sockaddr_un address = socket_address(folder_fd);
    const struct timeval timeout = {.tv_sec = CALL_TIMEOUT_SECONDS};
    ssize_t got;

    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
        connect(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        dprintf(fd, "%s\n", command) < 0)
        return false;
    while ((got = read(fd, ibid_buffer_reserve(answer, READ_SIZE), READ_SIZE)) > 0)
        answer->size += (size_t)got;
    return got == 0;
}

bool control_call(const char *state_dir, const char *command, struct ibid_buffer *answer,
                  struct ibid_error *error)
{
    const int folder_fd = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const int fd = folder_fd >= 0 ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    const bool answered = fd >= 0 && converse(fd, folder_fd, command, answer);

    if (!answered && (errno == ENOENT || errno == ECONNREFUSED))
        ibid_fail(error, "no node is running with the state_dir %s", state_dir);
    else if (!answered)
        ibid_fail(error, "cannot ask the node in %s: %s", state_dir,
                  strerror(errno == EAGAIN ? ETIMEDOUT : errno));
    if (fd >= 0)
        close(fd);
    if (folder_fd >= 0)
        close(folder_fd);
    return answered;
}

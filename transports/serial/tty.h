/* Taking a serial device and giving it back. A driver may sleep in either, so neither is for the loop. */
#ifndef SERIAL_TTY_H
#define SERIAL_TTY_H

#include <ibid/log.h>

struct tty_setup {
    const char *path;
    uint64_t baud;
    bool rtscts;
};

/* Whether termios has this speed. If not, the error lists those that it has. Does not block. */
bool tty_check_baud(uint64_t baud, struct ibid_error *error);

enum tty_failure { TTY_UNUSABLE, TTY_ABSENT, TTY_TAKEN };

/* Opens the device for this process alone: raw, 8N1 and non-blocking. Returns its descriptor, or -1 with
 * `failure` and `error` set. */
int tty_open(const struct tty_setup *setup, enum tty_failure *failure, struct ibid_error *error);

/* Whether the path still leads to this device, which is still as tty_open left it. If not, the error says
 * what has changed. Does not call on the driver. */
bool tty_is_unchanged(int fd, const struct tty_setup *setup, struct ibid_error *error);

/* Lets what was written go out first, unless flow control could hold it up. */
void tty_close(int fd);

#endif

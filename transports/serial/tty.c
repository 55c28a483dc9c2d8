#include "tty.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

static const struct {
    unsigned baud;
    speed_t code;
} speeds[] = {
    {300, B300},         {600, B600},         {1200, B1200},       {2400, B2400},       {4800, B4800},
    {9600, B9600},       {19200, B19200},     {38400, B38400},     {57600, B57600},     {115200, B115200},
    {230400, B230400},   {460800, B460800},   {500000, B500000},   {576000, B576000},   {921600, B921600},
    {1000000, B1000000}, {1500000, B1500000}, {2000000, B2000000}, {3000000, B3000000}, {4000000, B4000000},
};

static speed_t speed_code(uint64_t baud)
{
    for (size_t i = 0; i < IBID_COUNT_OF(speeds); i++)
        if (speeds[i].baud == baud)
            return speeds[i].code;
    return B0;
}

bool tty_check_baud(uint64_t baud, struct ibid_error *error)
{
    if (speed_code(baud) != B0)
        return true;
    ibid_fail(error, "\"baud\" cannot be %" PRIu64 "; use one of %u", baud, speeds[0].baud);
    for (size_t i = 1; i < IBID_COUNT_OF(speeds); i++)
        ibid_fail(error, "%s, %u", error->text, speeds[i].baud);
    return false;
}

/* tcsetattr succeeds if the driver made any one of the changes. */
static bool check_taken(const struct tty_setup *setup, const struct termios *wanted,
                        const struct termios *taken, struct ibid_error *error)
{
    const tcflag_t differing = wanted->c_cflag ^ taken->c_cflag;

    if (cfgetospeed(taken) != cfgetospeed(wanted))
        return ibid_fail(error, "it does not run at %" PRIu64 " baud", setup->baud);
    if (differing & CRTSCTS)
        return ibid_fail(error, "it does not take \"rtscts: %s\"", setup->rtscts ? "true" : "false");
    if (differing & (CSIZE | PARENB | CSTOPB | CREAD) || taken->c_iflag || taken->c_oflag || taken->c_lflag ||
        taken->c_cc[VMIN] != wanted->c_cc[VMIN])
        return ibid_fail(error, "it does not carry raw bytes of 8 bits, with no parity and 1 stop bit");
    return true;
}

static struct termios settings_for(const struct tty_setup *setup)
{
    /* With a VMIN of 0, an empty read would look like a hang-up. */
    struct termios wanted = {.c_cflag = CS8 | CREAD | CLOCAL | (setup->rtscts ? CRTSCTS : 0),
                             .c_cc[VMIN] = 1};

    cfsetspeed(&wanted, speed_code(setup->baud));
    return wanted;
}

static bool configure(int fd, const struct tty_setup *setup, struct ibid_error *error)
{
    const struct termios wanted = settings_for(setup);
    struct termios taken;

    if (tcsetattr(fd, TCSANOW, &wanted) != 0 || tcgetattr(fd, &taken) != 0 || tcflush(fd, TCIFLUSH) != 0)
        return ibid_fail(error, "cannot set it up: %m");
    return check_taken(setup, &wanted, &taken, error);
}

static bool fail_as_taken(enum tty_failure *failure, struct ibid_error *error)
{
    *failure = TTY_TAKEN;
    return ibid_fail(error, "another program or link is using it");
}

/* TIOCEXCL keeps out all but root, and the lock keeps out an ibid that runs as root. */
static bool claim(int fd, enum tty_failure *failure, struct ibid_error *error)
{
    if (!isatty(fd))
        return ibid_fail(error, "it is not a serial device");
    return (flock(fd, LOCK_EX | LOCK_NB) == 0 && ioctl(fd, TIOCEXCL) == 0) || fail_as_taken(failure, error);
}

int tty_open(const struct tty_setup *setup, enum tty_failure *failure, struct ibid_error *error)
{
    const int fd = open(setup->path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    const bool is_absent = fd < 0 && (errno == ENOENT || errno == ENODEV || errno == ENXIO || errno == EIO);

    *failure = is_absent ? TTY_ABSENT : TTY_UNUSABLE;
    if (fd < 0) {
        if (errno == EBUSY)
            fail_as_taken(failure, error);
        else
            ibid_fail(error, "%m");
        return -1;
    }
    if (!claim(fd, failure, error)) {
        close(fd);
        return -1;
    }
    if (!configure(fd, setup, error)) {
        tty_close(fd);
        return -1;
    }
    return fd;
}

bool tty_is_unchanged(int fd, const struct tty_setup *setup, struct ibid_error *error)
{
    const struct termios wanted = settings_for(setup);
    struct termios present;
    struct stat held;
    struct stat named;
    int is_exclusive = 0;

    if (fstat(fd, &held) == 0 && stat(setup->path, &named) == 0 && named.st_rdev != held.st_rdev)
        return ibid_fail(error, "its path leads to another device");
    if (tcgetattr(fd, &present) != 0 || ioctl(fd, TIOCGEXCL, &is_exclusive) != 0)
        return ibid_fail(error, "it was unplugged or hung up");
    return (is_exclusive && check_taken(setup, &wanted, &present, error)) ||
           ibid_fail(error, "something else changed its settings");
}

void tty_close(int fd)
{
    struct termios settings;

    if (tcgetattr(fd, &settings) == 0 && settings.c_cflag & CRTSCTS)
        tcflush(fd, TCOFLUSH);
    /* A pseudo-terminal would stay exclusive for as long as its other side is open. */
    ioctl(fd, TIOCNXCL);
    close(fd);
}

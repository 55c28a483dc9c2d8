/* A serial device that may come and go. While it is away, it is looked for by its path. */
#ifndef SERIAL_DEVICE_H
#define SERIAL_DEVICE_H

#include "tty.h"

#include <ibid/loop.h>

/* The most bytes that wait here for the system to take them. */
enum { DEVICE_MOST_QUEUED = 4096 };

struct device;

/* Gets bytes that are borrowed for the call. It may neither write to the device nor free it. */
typedef void device_receiver(void *context, struct ibid_span bytes);

/* Copies `setup`. Trouble with the device is logged, now and later. */
struct device *device_new(struct ibid_loop *loop, const struct tty_setup *setup, device_receiver *received,
                          void *context);

/* Takes all of `bytes`, or none if the device is away or the queue is too full. */
void device_write(struct device *device, struct ibid_span bytes);

void device_free(struct device *device);

#endif

/* The service behind `origin: sim://`. It serves the world's resources, and tells the oracle what it does. */
#ifndef SIM_ORIGIN_H
#define SIM_ORIGIN_H

#include <ibid/service.h>

extern const struct ibid_service origin_plugin;

#endif

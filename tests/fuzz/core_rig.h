/* What the core's targets share. They are linked so that every MAC verifies, and so that no config can pick
 * the secrets or the plugins that are read. */
#ifndef FUZZ_CORE_RIG_H
#define FUZZ_CORE_RIG_H

#include "fuzz.h"
#include "plugin/loader.h"

const union plugin *built_plugin(const char *name, enum ibid_kind kind);

#endif

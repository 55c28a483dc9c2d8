/* A peer's calls as the files service takes them, from the greeting on. Every signature holds. */
#ifndef FUZZ_FILES_PEER_H
#define FUZZ_FILES_PEER_H

#include "../../plugins/files/format/account.h"

/* Each piece is a call, and an empty one makes the connection anew. True if all were served. */
bool files_hear_calls(const struct own_key *own, struct ibid_span input);

#endif

/* The cryptography that plugins share with the core. Any thread may call these. They fail only for want of
 * memory or of randomness, and then the node exits. */
#ifndef IBID_CRYPTO_H
#define IBID_CRYPTO_H

#include <ibid/buffer.h>

IBID_BEGIN_DECLARATIONS

void ibid_random_fill(void *place, size_t size);

IBID_END_DECLARATIONS

#endif

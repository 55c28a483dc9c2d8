/* raw: the handler of last resort. It claims every body and marks nothing. */
#include <ibid/handler.h>

IBID_HANDLER(.name = "raw", .summary = "any body, as opaque bytes", .revision = 1);

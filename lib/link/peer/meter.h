/* A link's meter, which may be NULL. */
#ifndef LINK_PEER_METER_H
#define LINK_PEER_METER_H

#include <ibid/meter.h>

static inline struct ibid_meter_state meter_read(struct ibid_meter *meter)
{
    return meter ? meter->read(meter) : (struct ibid_meter_state){.room_for_bulk = UINT64_MAX};
}

static inline void meter_count(struct ibid_meter *meter, size_t bytes)
{
    if (meter)
        meter->count(meter, bytes);
}

#endif

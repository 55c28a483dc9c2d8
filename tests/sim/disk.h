/* The store `disk`: the memory store, made to outlive its node. A zeroed one is empty. */
#ifndef SIM_DISK_H
#define SIM_DISK_H

#include <ibid/store.h>

struct disk {
    void *records;
    bool forgetful; /* it reports changes as made and drops them, so it is stale at the next start */
    size_t removals;
    uint64_t written; /* bytes of values */
};

const struct ibid_stamp *disk_plugin(void);

/* Gives this disk to the next node that starts. */
void disk_mount(struct disk *disk);

/* Loses every record. No node may have the disk open. */
void disk_wipe(struct disk *disk);

#endif

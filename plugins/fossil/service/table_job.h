/* Runs `ibid fossil table ...` on a worker thread. */
#ifndef FOSSIL_SERVICE_TABLE_JOB_H
#define FOSSIL_SERVICE_TABLE_JOB_H

#include <ibid/service.h>

/* The command's first word is "table". */
void table_job_begin(struct ibid_loop *loop, struct ibid_command *command);

#endif

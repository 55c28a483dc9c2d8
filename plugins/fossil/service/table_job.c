#include "service/table_job.h"

#include "service/table_command.h"

#include <stdlib.h>

struct table_job {
    struct ibid_command *command;
    struct ibid_buffer output;
    struct ibid_error error;
    int status;
};

static void work(void *context)
{
    struct table_job *job = context;
    const struct ibid_command *command = job->command;

    job->status = table_command(command->words + 1, command->word_count - 1, command->directory, &job->output,
                                &job->error);
}

static void conclude(void *context)
{
    struct table_job *job = context;

    if (job->output.size)
        ibid_command_say(job->command, IBID_CHANNEL_OUTPUT, ibid_buffer_span(&job->output));
    if (job->status != EXIT_SUCCESS)
        ibid_command_say(job->command, IBID_CHANNEL_PROBLEM, ibid_span_of(job->error.text));
    ibid_command_finish(job->command, job->status);
    ibid_buffer_free(&job->output);
    free(job);
}

void table_job_begin(struct ibid_loop *loop, struct ibid_command *command)
{
    struct table_job *job = ibid_alloc(sizeof *job);

    job->command = command;
    ibid_loop_work(loop, work, conclude, job);
}

/* usage: stopwatch PLUGIN_FOLDER < EXCHANGES
 *
 * Times both ends of the codec, and gzip -6 on the same bodies, over every exchange but the first. The input
 * is requests and replies in turn, each a native 32-bit size and then a text. Prints one JSON object. */
#include "cli/estimate/baselines.h"
#include "cli/estimate/dry_run.h"
#include "config/config.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct totals {
    uint64_t codec_ns;
    uint64_t gzip_ns;
    size_t link_bytes;
};

static uint64_t cpu_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * IBID_SECOND + (uint64_t)now.tv_nsec;
}

/* getrusage would report the peak of whoever started this process, if that were higher. */
static size_t peak_memory(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    size_t kibibytes = 0;

    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (ibid_span_starts_with(ibid_span_of(line), "VmHWM:"))
            kibibytes = strtoul(line + strlen("VmHWM:"), NULL, 10);
    if (status)
        fclose(status);
    return kibibytes << 10;
}

static bool read_message(struct ibid_buffer *text, struct message *message)
{
    uint32_t size;

    text->size = 0;
    if (fread(&size, sizeof size, 1, stdin) != 1 || size > MAX_TEXT_SIZE)
        return false;
    text->size = fread(ibid_buffer_reserve(text, size), 1, size, stdin);
    return text->size == size && text_parse(ibid_buffer_span(text), message);
}

static bool time_exchange(struct dry_run *dry_run, const struct message *request, const struct message *reply,
                          struct totals *totals, struct ibid_error *error)
{
    struct dry_run_result outcome;
    const uint64_t began = cpu_time();

    if (!dry_run_exchange(dry_run, request, reply, &outcome, error))
        return false;
    const uint64_t coded = cpu_time();
    gzip_size(request->body.size > reply->body.size ? request->body : reply->body);
    totals->gzip_ns += cpu_time() - coded;
    totals->codec_ns += coded - began;
    totals->link_bytes += outcome.request_bytes + outcome.reply_bytes;
    return true;
}

static bool time_all(const struct pipeline_config *pipeline, struct ibid_error *error)
{
    struct dry_run dry_run;
    struct ibid_buffer texts[2] = {{0}};
    struct message request, reply;
    struct totals first = {0}, steady = {0};
    bool going = true;

    dry_run_init(&dry_run, &pipeline->handlers, &pipeline->identity, true, LIKENESS_EXACT);
    const size_t idle_memory = peak_memory();
    for (struct totals *totals = &first;
         going && read_message(&texts[0], &request) && read_message(&texts[1], &reply); totals = &steady)
        going = time_exchange(&dry_run, &request, &reply, totals, error);
    printf("{\"codec_ns\": %" PRIu64 ", \"gzip_ns\": %" PRIu64 ", \"link_bytes\": %zu, \"memory\": %zu}\n",
           steady.codec_ns, steady.gzip_ns, steady.link_bytes, peak_memory() - idle_memory);
    ibid_buffer_free(&texts[0]);
    ibid_buffer_free(&texts[1]);
    dry_run_destroy(&dry_run);
    return going && (feof(stdin) || ibid_fail(error, "the input holds something that is not a message"));
}

int main(int argc, char **argv)
{
    const struct ibid_texts folders = {(const char *const *)argv + 1, (size_t)argc - 1};
    struct ibid_error error;
    struct config *config = config_improvise(NULL, IBID_SPAN(""), folders, &error);
    const bool timed = config && time_all(config->pipelines, &error);

    if (!timed)
        fprintf(stderr, "stopwatch: %s\n", error.text);
    config_release(config);
    return timed ? EXIT_SUCCESS : EXIT_FAILURE;
}

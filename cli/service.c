/* `ibid SERVICE ...`: a command that a service carries out, in the running node or alone. */
#include "cli/cli.h"
#include "node/control.h"

#include <ibid/bytes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Where there is no terminal to redraw, progress is a line now and then. */
enum { PROGRESS_LINES_APART = 10 };

struct display {
    bool is_terminal;
    bool has_progress;
    unsigned progress_count;
    int status;
};

void service_usage(FILE *out, const struct ibid_service *service, const char *indent)
{
    struct ibid_span lines = ibid_span_of(service->usage);

    for (struct ibid_span line; ibid_span_cut(&lines, '\n', &line);)
        fprintf(out, "%sibid %s %.*s\n", indent, service->name, IBID_SPAN_ARGS(line));
}

/* Names of files and peers' words must not be able to drive the terminal. */
static void put_tamed(struct ibid_span text)
{
    for (size_t i = 0; i < text.size; i++) {
        const unsigned char c = (unsigned char)text.data[i];
        fprintf(stderr, c < ' ' || c == 0x7f ? "\\x%02x" : "%c", c);
    }
}

static void show(void *context, unsigned channel, struct ibid_span text)
{
    struct display *display = context;

    if (display->has_progress)
        fputs("\r\033[K", stderr);
    display->has_progress = channel == IBID_CHANNEL_PROGRESS && display->is_terminal;
    if (channel == CHANNEL_EXIT) {
        display->status = (int)ibid_load_big(text.data, text.size > 0);
    } else if (channel == IBID_CHANNEL_OUTPUT) {
        fwrite(text.data, 1, text.size, stdout);
    } else if (display->has_progress) {
        put_tamed(text);
    } else if (channel != IBID_CHANNEL_PROGRESS || display->progress_count++ % PROGRESS_LINES_APART == 0) {
        fputs("ibid: ", stderr);
        put_tamed(text);
        fputc('\n', stderr);
    }
}

static bool forward(const struct config *config, const char *service, const struct ibid_command *command,
                    struct display *display, struct ibid_error *error)
{
    struct ibid_buffer request = {0};

    ibid_buffer_printf(&request, "%s%c%s%c", service, 0, command->directory, 0);
    for (size_t i = 0; i < command->word_count; i++)
        ibid_buffer_printf(&request, "%s%c", command->words[i], 0);
    const bool called = remote_command(config->state_dir, ibid_buffer_span(&request), show, display, error);
    ibid_buffer_free(&request);
    return called && (display->status >= 0 || ibid_fail(error, "the node stopped before the command ended"));
}

/* With no `config`, the command runs alone. */
static int carry_out(const struct config *config, const struct ibid_service *service,
                     struct ibid_command *command)
{
    struct display display = {.is_terminal = isatty(STDERR_FILENO), .status = -1};
    struct ibid_error error;
    char *directory = getcwd(NULL, 0);

    command->directory = directory ? directory : "/";
    const bool ended = config ? forward(config, service->name, command, &display, &error)
                              : run_alone(service, command, show, &display, &error);
    free(directory);
    if (!ended)
        return complain(EXIT_FAILURE, "%s", error.text);
    if (display.status == EXIT_MISTAKE)
        service_usage(stderr, service, "usage: ");
    return fflush(stdout) == 0 && !ferror(stdout) ? display.status
                                                  : complain(EXIT_FAILURE, "cannot write the output: %m");
}

int command_reload(const struct invocation *invocation)
{
    struct display display = {.status = -1};
    struct ibid_error error;

    if (!forward(invocation->config, RELOAD_COMMAND, &(struct ibid_command){.directory = "/"}, &display,
                 &error))
        return complain(EXIT_FAILURE, "%s", error.text);
    return display.status;
}

const struct ibid_service *commands_named(struct ibid_texts folders, const char *name)
{
    const union plugin *plugin = plugin_find(folders, name);
    const struct ibid_service *service = plugin ? plugin_service(plugin) : NULL;

    return service && service_has_commands(service) ? service : NULL;
}

bool command_of_service(int argc, char **argv, int *status)
{
    const char **words = ibid_alloc((size_t)argc * sizeof *words);
    struct ibid_command command = {.words = words};
    struct ibid_error mistake;
    const char *file = NULL;
    bool wants_help = false, wants_node = false;

    for (int i = 1; i < argc; i++) {
        wants_help |= strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0;
        if (strcmp(argv[i], "-c") == 0 || strcmp(argv[i], "--config") == 0) {
            wants_node = true;
            file = argv[++i];
        } else {
            words[command.word_count++] = argv[i];
        }
    }
    struct config *config = file ? config_read(file, &mistake) : NULL;
    const struct ibid_service *service =
        commands_named(config ? config->plugin_path : (struct ibid_texts){0}, argv[0]);

    *status = wants_help ? EXIT_SUCCESS : EXIT_MISTAKE;
    if (service && (wants_help || (wants_node ? !file : !service->command_alone)))
        service_usage(wants_help ? stdout : stderr, service, "usage: ");
    else if (service && file && !config)
        fprintf(stderr, "%s\n", mistake.text);
    else if (service)
        *status = carry_out(service->command ? config : NULL, service, &command);
    config_release(config);
    free((void *)words);
    return service != NULL;
}

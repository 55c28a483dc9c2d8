/* FUZZ_TARGET(name) { ... } defines what is done with one `input`. It returns whether the input was accepted,
 * which every seed must be, so that none goes stale unnoticed. main is libFuzzer's, or else replay.c's. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <ibid/buffer.h>
#include <ibid/log.h>

struct fuzz_target {
    const char *name;
    bool (*run)(struct ibid_span input);
    const struct fuzz_target *next;
};

extern const struct fuzz_target *fuzz_targets;

#define FUZZ_TARGET(name)                                                                                    \
    static bool fuzz_##name(struct ibid_span input);                                                         \
    __attribute__((constructor)) static void register_##name(void)                                           \
    {                                                                                                        \
        static struct fuzz_target target = {#name, fuzz_##name, NULL};                                       \
        target.next = fuzz_targets;                                                                          \
        fuzz_targets = &target;                                                                              \
    }                                                                                                        \
    static bool fuzz_##name(struct ibid_span input)

bool fuzz_run(const struct fuzz_target *target, struct ibid_span input);

/* Aborts unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, unsigned line, const char *condition);

/* Exits with the error if a step of setting up has failed. */
void fuzz_insist(bool succeeded, const struct ibid_error *error);

/* Ends the prototype of a function that takes the place of another, or that is the other. The program must be
 * linked with --wrap for it. */
#define INSTEAD_OF(function) __asm__("__wrap_" #function)
#define THE_REAL(function) __asm__("__real_" #function)

/* What the next three give lasts until the target returns. A copy fills its block, so that a sanitizer sees a
 * read past either end. */
struct ibid_span fuzz_copy(struct ibid_span bytes);

/* Copies what precedes the next line of "%%" off `rest`. False once that is empty. */
bool fuzz_piece(struct ibid_span *rest, struct ibid_span *piece);

/* Writes a file in fuzz_folder, and returns its path. */
const char *fuzz_write(const char *name, struct ibid_span bytes);

/* It is removed at exit. */
const char *fuzz_folder(void);

/* Takes the first byte off `rest`; 0 if there is none. */
unsigned fuzz_byte(struct ibid_span *rest);

#endif

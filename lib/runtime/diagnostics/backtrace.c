#include "runtime/diagnostics/backtrace.h"

#include <ibid/memory.h>
#include <link.h>
#include <unwind.h>

enum { MAX_FRAMES = 256 };

/* Where a plugin is mapped. It is worked out beforehand, since dladdr takes a lock. */
struct plugin_code {
    const char *name;
    uintptr_t begin, end;
    const struct plugin_code *next;
};

static const struct plugin_code *_Atomic plugins;

/* Widens `code` to the whole of the object that it lies in. */
static int widen(struct dl_phdr_info *object, size_t size, void *context)
{
    struct plugin_code *code = context;
    uintptr_t begin = UINTPTR_MAX, end = 0;

    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const uintptr_t segment = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if (object->dlpi_phdr[i].p_type != PT_LOAD)
            continue;
        begin = segment < begin ? segment : begin;
        end = segment + object->dlpi_phdr[i].p_memsz; /* they come in ascending order */
    }
    if (code->begin < begin || code->begin >= end)
        return false;
    code->begin = begin;
    code->end = end;
    return true;
}

void backtrace_add_plugin(const char *name, const void *address)
{
    struct plugin_code *code = ibid_alloc(sizeof *code);

    *code = (struct plugin_code){.name = name, .begin = (uintptr_t)address, .next = plugins};
    dl_iterate_phdr(widen, code);
    plugins = code;
}

struct search {
    unsigned frames;
    struct plugins_on_stack *found;
};

static void add(struct plugins_on_stack *found, const char *name)
{
    for (size_t i = 0; i < found->count; i++)
        if (found->names[i] == name)
            return;
    if (found->count < IBID_COUNT_OF(found->names))
        found->names[found->count++] = name;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context)
{
    struct search *search = context;
    const uintptr_t address = _Unwind_GetIP(frame);

    for (const struct plugin_code *code = plugins; code; code = code->next)
        if (address >= code->begin && address < code->end)
            add(search->found, code->name);
    return ++search->frames == MAX_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

struct plugins_on_stack backtrace_find_plugins(void)
{
    struct plugins_on_stack found = {0};

    _Unwind_Backtrace(visit_frame, &(struct search){.found = &found});
    return found;
}

#include "engine/topic.h"

#include "engine/artifacts.h"
#include "repo/content.h"

#include <stdlib.h>

static bool may_store(struct repo *repo, const struct card *card)
{
    switch (card->kind) {
    case CARD_FILE:
    case CARD_CFILE:
    case CARD_CONFIG:
    case CARD_UVIGOT:
    case CARD_UVFILE:
    case CARD_SCHEMA:
    case CARD_XROW:
    case CARD_XDELETE:
        return true;
    case CARD_IGOT: {
        const int64_t rid = content_find(repo, card->words[0]);
        return rid ? content_is_private(repo, rid) != igot_is_private(card)
                   : !content_is_shunned(repo, card->words[0]);
    }
    default:
        return false;
    }
}

void conversation_lock_for(const struct conversation *conversation, struct ibid_span message)
{
    struct db *db = &conversation->repo->db;

    for (struct card card; !db_is_writing(db) && card_next(&message, &card);)
        if (may_store(conversation->repo, &card)) {
            db_restart_writing(db);
            return;
        }
}

struct agenda agenda_new(const struct topic *const *topics)
{
    struct agenda agenda = {topics, NULL};

    for (size_t i = 0; topics[i]; i++) {
        agenda.states = ibid_resize(agenda.states, i + 1, sizeof *agenda.states);
        agenda.states[i] = ibid_alloc(topics[i]->state_size);
    }
    return agenda;
}

void agenda_free(struct agenda *agenda)
{
    for (size_t i = 0; agenda->topics[i]; i++) {
        if (agenda->topics[i]->free)
            agenda->topics[i]->free(agenda->states[i]);
        free(agenda->states[i]);
    }
    free(agenda->states);
}

enum phase { PHASE_CONTROL, PHASE_DATA };

static bool deal(const struct agenda *agenda, struct conversation *conversation, struct ibid_span message,
                 enum phase phase)
{
    for (struct card card; card_next(&message, &card);)
        for (size_t i = 0; agenda->topics[i]; i++) {
            bool (*const hook)(struct conversation *, void *, const struct card *) =
                phase == PHASE_CONTROL ? agenda->topics[i]->control : agenda->topics[i]->take;
            if (hook && !hook(conversation, agenda->states[i], &card))
                return false;
        }
    return true;
}

bool agenda_read(const struct agenda *agenda, struct conversation *conversation, struct ibid_span message)
{
    return deal(agenda, conversation, message, PHASE_CONTROL) &&
           deal(agenda, conversation, message, PHASE_DATA);
}

bool agenda_write(const struct agenda *agenda, struct conversation *conversation)
{
    for (size_t i = 0; agenda->topics[i]; i++)
        if (agenda->topics[i]->write && !agenda->topics[i]->write(conversation, agenda->states[i]))
            return false;
    return true;
}

void agenda_finish(const struct agenda *agenda, struct conversation *conversation)
{
    for (size_t i = 0; agenda->topics[i]; i++)
        if (agenda->topics[i]->finish)
            agenda->topics[i]->finish(conversation, agenda->states[i]);
}

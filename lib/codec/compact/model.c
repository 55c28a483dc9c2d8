#include "codec/compact/model.h"

#include <stdlib.h>

void model_free(struct model *model)
{
    if (!model)
        return;
    odds_destroy(&model->odds);
    free(model->histories);
    free(model->tracks);
    free(model);
}

size_t model_weight(const struct model *model)
{
    if (!model)
        return 0;
    return sizeof *model + model->odds.slot_count * sizeof *model->odds.slots +
           model->history_count * sizeof *model->histories + model->track_count * sizeof *model->tracks;
}

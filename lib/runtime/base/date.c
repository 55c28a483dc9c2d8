#include "runtime/base/date.h"

struct ibid_date_text ibid_date_spell(time_t date)
{
    struct ibid_date_text spelt = {""};
    struct tm parts;

    if (gmtime_r(&date, &parts))
        strftime(spelt.text, sizeof spelt.text, "%FT%TZ", &parts);
    return spelt;
}

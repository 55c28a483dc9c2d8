#include "base/date.h"

struct date_text date_spell(time_t date)
{
    struct date_text spelt = {""};
    struct tm parts;

    if (gmtime_r(&date, &parts))
        strftime(spelt.text, sizeof spelt.text, "%FT%TZ", &parts);
    return spelt;
}

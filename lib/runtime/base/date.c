#include <ibid/text.h>

#include <time.h>

struct ibid_date_text ibid_date_spell(int64_t date)
{
    struct ibid_date_text spelt = {""};
    struct tm parts;

    if (gmtime_r(&(time_t){date}, &parts))
        strftime(spelt.text, sizeof spelt.text, "%FT%TZ", &parts);
    return spelt;
}

/* Parses any two lines as the ends of a range of dates. */
#include "base/calendar.h"

#define NOW (1772334720 * NS_PER_SECOND)

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)data, size);
	char *until = text;
	const char *since = strsep(&until, "\n");
	struct date_range range;
	AUTO_DESTROY(error) struct error *error = parse_date_range(since, until, NOW, &range);

	if (!error && ((since && !range.since) || (until && range.until <= range.since)))
		abort();
	return 0;
}

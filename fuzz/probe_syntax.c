/* Parses any text as the definition of a probe, as a range of lines, and as a filter. */
#include "probe/lasting/definition.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)data, size);
	AUTO(probe_definition_deinit) struct probe_definition definition = {0};
	AUTO(probe_definition_deinit) struct probe_definition range = {0};

	if (!text)
		return 0;
	AUTO_DESTROY(error) struct error *error = probe_definition_parse(text, &definition);
	/* Either of these would end the line that the kernel is given, or start another. */
	vec_for_each (argument, &definition.arguments)
		if (!error && strpbrk(argument->value, "\n#"))
			abort();
	error_destroy(probe_range_parse(text, &range));
	probe_filter_matches(text, "group", "name");
	return 0;
}

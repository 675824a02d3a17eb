/*
 * Tracing data, or else one format's text, a NUL and a sample. Each format then prints the sample.
 */
#include "tracepoint/builder.h"
#include "tracepoint/printer.h"
#include "tracepoint/stored_form.h"

static struct error *parse_and_print(struct bytes data, struct bytes raw)
{
	AUTO(tracing_deinit) struct tracing tracing = {0};
	AUTO_DESTROY(tracing_printer) struct tracing_printer *printer = NULL;
	AUTO(buffer_deinit) struct buffer out = {0};

	TRY(tracing_parse(data, &tracing));
	TRY(tracing_printer_create(&(struct tracing_printer_options){&tracing}, &printer));
	vec_for_each (tracepoint, &tracing.tracepoints)
		tracing_print(printer, &out, tracepoint, raw);
	return NULL;
}

static struct error *wrap_and_print(const char *format, struct bytes raw)
{
	AUTO(tracing_builder_deinit) struct tracing_builder builder = {0};
	AUTO(buffer_deinit) struct buffer data = {0};

	TRY(tracing_builder_add(&builder, 1, "fuzz", format));
	TRY(tracing_builder_encode(&builder, &data));
	return parse_and_print(buffer_bytes(&data), raw);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u8 *end = size ? memchr(data, 0, size) : NULL;
	struct bytes all = {data, size};

	if (!end || starts_with((const char *)data, TRACING_MAGIC))
		error_destroy(parse_and_print(all, all));
	else
		error_destroy(
			wrap_and_print((const char *)data,
				       (struct bytes){end + 1, (size_t)(data + size - end - 1)}));
	return 0;
}

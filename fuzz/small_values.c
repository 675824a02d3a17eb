/* Parses any text as each of the short values that users, their programs and servers give. */
#include <math.h>

#include "agent/push/credentials.h"
#include "agent/push/protocol.h"
#include "base/parse.h"
#include "count/metrics/formula.h"
#include "harness.h"
#include "kernel/control_channel.h"
#include "output/report/columns.h"
#include "output/script/choice.h"
#include "output/script/fields.h"
#include "perfdata/records/registers.h"

#define MOST_COMMANDS 3

static void check_list(const char *text)
{
	AUTO_VEC number_list list = {0};
	AUTO_DESTROY(error) struct error *error = parse_number_list(text, &list);

	for (size_t i = 1; !error && i < list.count; i++)
		if (list.items[i - 1] >= list.items[i])
			abort();
}

static void parse_choices(const char *text)
{
	AUTO(filter_deinit) struct filter filter = {0};
	AUTO(symbol_choice_deinit) struct symbol_choice symbols = {0};
	const char *names = starts_with(text, "file:") ? NULL : text;

	error_destroy(filter_init(&filter, &(struct filter_options){names, .time = text},
				  (struct time_range){1000, UINT64_MAX}));
	error_destroy(symbol_choice_init(&symbols, names, names, 0));
	error_destroy(
		columns_sort_keys(&(struct column_choice){text, text}, &(struct sort_keys){0}));
	error_destroy(field_choice_parse(&(struct field_choice){0}, text));
	error_destroy(sample_registers_parse(text, &(u64){0}));
}

static void read_answer(struct bytes body)
{
	AUTO(buffer_deinit) struct buffer words = {0};

	otlp_protocol.explain(&(struct http_response){200, .body = body}, &words);
	otlp_protocol.explain(&(struct http_response){400, .body = body}, &words);
}

/* A line break would start another header. */
static void check_credentials(const char *path)
{
	AUTO(credentials_deinit) struct credentials credentials = {0};
	AUTO_DESTROY(error) struct error *error = credentials_read(&credentials, path, NULL);

	if (!error && (strpbrk(credentials.line, "\r\n") || !*credentials.secret ||
		       !ends_with(credentials.line, credentials.secret)))
		abort();
}

static void take_commands(int fd)
{
	AUTO_DESTROY(control_channel) struct control_channel *channel = NULL;
	struct control_command command;
	char spec[32];

	snprintf(spec, sizeof spec, "fd:%d", fd);
	if (control_channel_open(spec, NULL, &channel))
		abort();
	/* It reads a byte at a time, so the whole of a long input would be slow. */
	for (int i = 0; i < MOST_COMMANDS && control_channel_next(channel, &command); i++)
		if (command.argument && strchr(command.argument, '\n'))
			abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const double operands[] = {0, 3, NAN, 1e300};
	AUTO_FREE char *text = strndup((const char *)data, size);
	AUTO(memory_file_close) struct memory_file file = memory_file_of(data, size);
	u64 value;

	error_destroy(parse_u64(text, &value));
	error_destroy(parse_size(text, &value));
	error_destroy(parse_duration(text, NS_PER_SECOND, &value));
	check_list(text);
	if (isinf(formula_value(text, operands, ARRAY_SIZE(operands))))
		abort();
	parse_choices(text);
	read_answer((struct bytes){data, size});
	check_credentials(file.path);
	take_commands(file.fd);
	return 0;
}

#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct error {
	char *message;
	char *hint;
	int number;
};

/* Shared by all threads, so never written or freed. */
const struct error out_of_memory = {.message = (char *)"out of memory", .number = ENOMEM};

/* "FORMAT: CAUSE", or the formatted text alone without a cause. */
PRINTF_LIKE(2, 0) static char *compose(const char *cause, const char *format, va_list arguments)
{
	char *context, *whole;

	if (vasprintf(&context, format, arguments) < 0)
		return NULL;
	if (!cause)
		return context;
	if (asprintf(&whole, "%s: %s", context, cause) < 0)
		whole = NULL;
	free(context);
	return whole;
}

struct error *error_create(int number, const char *format, ...)
{
	char room[128];
	va_list arguments;

	va_start(arguments, format);
	char *message =
		compose(number ? strerror_r(number, room, sizeof room) : NULL, format, arguments);
	va_end(arguments);

	struct error *error = message ? malloc(sizeof *error) : NULL;
	if (!error) {
		free(message);
		return error_no_memory();
	}
	*error = (struct error){.message = message, .number = number};
	return error;
}

void error_add_context(struct error *error, const char *format, ...)
{
	va_list arguments;

	if (error == &out_of_memory)
		return;
	va_start(arguments, format);
	char *message = compose(error->message, format, arguments);
	va_end(arguments);
	if (message) {
		free(error->message);
		error->message = message;
	}
}

void error_set_hint(struct error *error, const char *format, ...)
{
	va_list arguments;

	if (error == &out_of_memory)
		return;
	va_start(arguments, format);
	char *hint = compose(NULL, format, arguments);
	va_end(arguments);
	free(error->hint);
	error->hint = hint;
}

void error_set_number(struct error *error, int number)
{
	if (error != &out_of_memory)
		error->number = number;
}

const char *error_message(const struct error *error)
{
	return error->message;
}

const char *error_hint_text(const struct error *error)
{
	return error->hint;
}

int error_number(const struct error *error)
{
	return error->number;
}

void error_destroy(struct error *error)
{
	if (!error || error == &out_of_memory)
		return;
	free(error->message);
	free(error->hint);
	free(error);
}

/* Demangles a hostile name, redacts it, and escapes it for each kind of output. */
#include "base/escape.h"
#include "object/names/demangle.h"
#include "profile/transform/redact_text.h"

/* What comes out is UTF-8, without control characters and without any of `special`. */
static void check_escape(void (*escape)(struct buffer *out, const char *text), const char *name,
			 const char *special)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	escape(&out, name);
	for (const char *at = buffer_text(&out); *at; at += utf8_length(at))
		if (!utf8_length(at) || (u8)*at < ' ' || strchr(special, *at))
			abort();
}

static void redact(const char *name)
{
	static const char *hosts[] = {"db1", "db1.example.org"};
	AUTO(text_redactor_deinit)
	struct text_redactor redactor = {&(text_list){hosts, ARRAY_SIZE(hosts)}};

	for (enum text_kind kind = TEXT_FREE; kind <= TEXT_EVENT; kind++)
		if (!redact_text(&redactor, kind, name))
			abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	AUTO_FREE char *name = strndup((const char *)data, size);

	demangle(&text, name);
	demangle_with_parameters(&text, name);
	if (function_spelling_length(name) > strlen(name))
		abort();
	redact(name);
	check_escape(escape_terminal, name, "\x7f");
	check_escape(escape_xml, name, "<>\"");
	check_escape(escape_json, name, "<");
	return 0;
}

/* Takes any lines for the words of a command line, and parses them. No command is run. */
#include "cli/framework/command.h"

static void parse(const struct command *command, char **words)
{
	AUTO_FREE void *settings = calloc(1, MAX(command->settings_size, 1));
	struct invocation call = {settings};
	bool wants_help;

	if (command->defaults)
		memcpy(settings, command->defaults, command->settings_size);

	AUTO_DESTROY(error) struct error *error = options_parse(command, words, &call, &wants_help);
	if (!error &&
	    (call.words[call.word_count] || (call.word_count && command->words == WORDS_NONE)))
		abort();
	options_release(command, settings);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static command_list commands;
	AUTO_FREE char *text = strndup((const char *)data, size);
	AUTO_VEC VEC(char *) words = {0};

	if (!commands.count && commands_list(&commands))
		abort();
	for (char *rest = text; !words.count || vec_last(&words);)
		if (!vec_push(&words, strsep(&rest, "\n")))
			abort();

	const struct command *command = commands_take(&commands, words.items);
	if (command)
		parse(command, words.items);
	return 0;
}

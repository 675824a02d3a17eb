/* Finds the command that the first words name, and runs it. */
#include "cli/command.h"
#include "cli/console.h"
#include "cli/faults.h"

#define EXIT_USAGE 129 /* as in perf */

/* The linker provides the bounds of the section that COMMAND() fills. */
extern const struct command *const first_command[] __asm__("__start_commands");
extern const struct command *const end_of_commands[] __asm__("__stop_commands");

static size_t command_count(void)
{
	return (size_t)(end_of_commands - first_command);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(const struct command *const *)a)->name,
		      (*(const struct command *const *)b)->name);
}

static struct error *print_overview(const char *prefix)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	AUTO_FREE const struct command **sorted = calloc(command_count(), sizeof *sorted);

	TRY_ALLOC(sorted);
	memcpy(sorted, first_command, command_count() * sizeof *sorted);
	qsort(sorted, command_count(), sizeof *sorted, compare_names);
	help_overview(&out, sorted, command_count(), prefix);
	return buffer_flush(&out, STDOUT_FILENO);
}

static struct error *print_help(const struct command *command)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	help_for_command(&out, command);
	return buffer_flush(&out, STDOUT_FILENO);
}

/* What follows `word` in a command's name: "" or " latency". NULL if it starts otherwise. */
static const char *after_word(const char *name, const char *word)
{
	size_t length = strlen(word);

	if (!starts_with(name, word) || (name[length] && name[length] != ' '))
		return NULL;
	return name + length;
}

/* Takes the longest name that `*words` start with. `family` says that subcommands exist. */
static const struct command *take_command(char ***words, bool *family)
{
	const struct command *found = NULL;
	const char *first = (*words)[0], *second = (*words)[1];

	for (size_t i = 0; i < command_count(); i++) {
		const char *rest = after_word(first_command[i]->name, first);

		if (!rest)
			continue;
		if (!*rest) {
			found = first_command[i];
		} else if (second && same_text(rest + 1, second)) {
			*words += 2;
			return first_command[i];
		} else {
			*family = true;
		}
	}
	*words += found != NULL;
	return found;
}

static struct error *unknown_command(const char *word)
{
	struct error *error = error_new("'%s' is not a perch command", word);
	struct nearest nearest = {.typed = word};

	for (size_t i = 0; i < command_count(); i++)
		nearest_offer(&nearest, first_command[i]->name);
	return nearest.best ? error_hint(error, "did you mean '%s'?", nearest.best)
			    : error_hint(error, "'perch --help' lists the commands");
}

static struct error *run_command(const struct command *command, char **arguments,
				 struct invocation *call)
{
	AUTO_FREE void *settings = calloc(1, MAX(command->settings_size, 1));
	bool wants_help = false;

	TRY_ALLOC(settings);
	if (command->defaults)
		memcpy(settings, command->defaults, command->settings_size);
	call->settings = settings;

	struct error *error = options_parse(command, arguments, call, &wants_help);
	if (error) {
		error = error_wrap(error, "%s", command->name);
		call->status = EXIT_USAGE;
	} else {
		error = wants_help ? print_help(command) : command->run(call);
	}
	options_release(command, settings);
	return error;
}

static bool asks_for_help(const char *word)
{
	return same_text(word, "help") || same_text(word, "--help") || same_text(word, "-h");
}

static struct error *dispatch(char **words, struct invocation *call)
{
	bool wants_help = words[0] && asks_for_help(words[0]), family = false;

	words += wants_help;
	if (!words[0])
		return print_overview("");
	if (same_text(words[0], "--version") || same_text(words[0], "-v"))
		words[0] = (char *)"version";

	const struct command *command = take_command(&words, &family);
	if (command)
		return wants_help ? print_help(command) : run_command(command, words, call);
	if (!family)
		return unknown_command(words[0]);
	if (!words[1] || asks_for_help(words[1]))
		return print_overview(words[0]);
	return error_hint(error_new("'%s %s' is not a perch command", words[0], words[1]),
			  "'perch %s --help' lists its subcommands", words[0]);
}

int main(int argc, char **argv)
{
	struct invocation call = {.argv = argv};
	/* Parsing reorders the words, and a recording keeps the command line as it was typed. */
	AUTO_FREE char **words = calloc((size_t)argc + 2, sizeof *words);
	struct error *error = error_no_memory();

	faults_survive();
	if (words) {
		memcpy(words, argv, (size_t)argc * sizeof *words);
		error = dispatch(words + 1, &call);
	}
	note_progress(&console, NULL, 0, 0);
	if (!error)
		return call.status;
	console_error(error);
	return call.status ? call.status : EXIT_FAILURE;
}

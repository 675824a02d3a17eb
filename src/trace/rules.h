/*
 * Which markers are enabled. The program and the tool must agree, so they share this code.
 *
 * Rules are globs between commas, such as "net,!net/poll". The last one that matches decides, and
 * one that starts with '!' disables. A glob without a slash stands for whole channels.
 */
#pragma once

#include "trace/layout.h"

/* Text that need not end in a NUL. */
struct slice {
	const char *text;
	size_t length;
};

static inline struct slice slice_of(const char *text)
{
	return (struct slice){text, strlen(text)};
}

/* Takes what comes before the first `separator`, or everything, off the front of `rest`. */
static inline struct slice slice_split(struct slice *rest, char separator)
{
	const char *found = memchr(rest->text, separator, rest->length);
	struct slice first = {rest->text, found ? (size_t)(found - rest->text) : rest->length};
	size_t taken = first.length + (found != NULL);

	*rest = (struct slice){rest->text + taken, rest->length - taken};
	return first;
}

static inline bool slice_equal(struct slice a, struct slice b)
{
	return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

/* How much of the glob at `at` one character matches: a literal, '?' or "[!a-z]". Or 0. */
static inline size_t glob_step(struct slice glob, size_t at, char character)
{
	const char *start = glob.text + at;
	const char *end = *start == '[' ? memchr(start, ']', glob.length - at) : NULL;

	if (!end)
		return *start == '?' || *start == character;

	bool negated = start[1] == '!' || start[1] == '^', found = false;
	for (const char *member = start + 1 + negated; member < end; member++) {
		char low = *member;

		if (end - member > 2 && member[1] == '-')
			member += 2;
		found |= low <= character && character <= *member;
	}
	return found != negated ? end + 1 - start : 0;
}

/* Unlike fnmatch(), this is safe in a signal handler and takes at most quadratic time. */
static inline bool glob_matches(struct slice glob, struct slice name)
{
	size_t at = 0, after_star = 0, resume = 0;

	for (size_t i = 0; i < name.length;) {
		size_t step = at < glob.length ? glob_step(glob, at, name.text[i]) : 0;

		if (at < glob.length && glob.text[at] == '*') {
			after_star = ++at;
			resume = i;
		} else if (step) {
			at += step;
			i++;
		} else if (after_star) {
			at = after_star;
			i = ++resume;
		} else {
			return false;
		}
	}
	while (at < glob.length && glob.text[at] == '*')
		at++;
	return at == glob.length;
}

/* Takes the '!' off a rule. False if it had one. */
static inline bool rule_enables(struct slice *rule)
{
	if (!rule->length || rule->text[0] != '!')
		return true;
	*rule = (struct slice){rule->text + 1, rule->length - 1};
	return false;
}

/* `name` is "CHANNEL/NAME". */
static inline bool rule_matches(struct slice glob, struct slice name)
{
	return glob_matches(glob,
			    memchr(glob.text, '/', glob.length) ? name : slice_split(&name, '/'));
}

static inline bool rules_enable(struct slice rules, struct slice name)
{
	bool enabled = false;

	while (rules.length) {
		struct slice rule = slice_split(&rules, ',');
		bool enables = rule_enables(&rule);

		if (rule_matches(rule, name))
			enabled = enables;
	}
	return enabled;
}

static inline struct slice trace_rules(const struct trace_registry *registry)
{
	const char *rules = registry->rules[LOAD(registry->header.active_rules, SEQ_CST) & 1];

	return (struct slice){rules, strnlen(rules, TRACE_RULES_SIZE)};
}

/*
 * A gate is open while the trace runs and the rules enable its marker.
 *
 * The tool changes a setting, advances the epoch, then refreshes every published marker. The
 * program publishes a marker, then refreshes it until the epoch stands still. So whichever side
 * stores last has seen the latest settings.
 */
static inline void trace_refresh_gate(struct trace_registry *registry, u32 marker,
				      struct slice name)
{
	bool open = LOAD(registry->header.state, SEQ_CST) == TRACE_RUNNING &&
		    rules_enable(trace_rules(registry), name);

	STORE(registry->gates[marker], open, SEQ_CST);
}

/* Measurements as rows to show: added up, scaled, averaged over runs, and with derived figures. */
#pragma once

#include "count/stat/measurement.h"

/* A derived figure, such as instructions per cycle. */
struct stat_metric {
	const char *unit; /* NULL when there is none */
	double value;
	int decimals;
	bool percent;
};

struct stat_row {
	enum stat_grouping grouping;
	const char *label;  /* "CPU3", "S0-D0-C1", "make-812"; NULL for STAT_WHOLE */
	unsigned cpu_count; /* from STAT_PER_CORE on */

	const char *event; /* NULL in a log's row that holds only one more derived figure */
	const char *cgroup, *unit;
	enum perch_value_state state;
	double value;
	bool fractional;
	bool has_spread;
	double spread; /* the standard error of the mean, as a percentage of it */
	u64 running_ns;
	double running_percent;
	struct stat_metric metric;
};

enum table_kind {
	TABLE_RUN,
	TABLE_INTERVAL,
	TABLE_SUMMARY, /* of a run that was shown interval by interval */
};

/* All zeros is an empty one. */
struct stat_table {
	enum table_kind kind;
	VEC(struct stat_row) rows;
	u64 time_ns; /* the end of the interval, or the mean length of a run; 0 if unknown */
	double time_error_ns;
	unsigned runs;
	bool has_usage;
	u64 user_ns, system_ns;
	struct arena arena;
};

void stat_table_deinit(struct stat_table *table);

struct table_sink {
	struct error *(*take)(void *context, const struct stat_table *table);
	void *context;
};

/* Set the first four fields, and leave the rest zero. */
struct tabulator {
	enum stat_grouping grouping;
	bool raw;	/* do not scale for multiplexing */
	bool hide_idle; /* leave out rows that counted nothing */
	struct table_sink sink;

	VEC(struct reading) previous; /* at the end of the last interval */
	u64 previous_ns;
	struct series *series; /* the runs so far */
};

void tabulator_deinit(struct tabulator *tabulator);

/* Shows what was counted since the last call. */
MUST_USE struct error *tabulate_interval(struct tabulator *tabulator,
					 const struct measurement *measurement);

/*
 * Adds a run to the series, which tabulate_series() shows and ends. A run with intervals is a
 * series by itself, and each of its measurements replaces the one before.
 */
MUST_USE struct error *tabulate_run(struct tabulator *tabulator,
				    const struct measurement *measurement);
MUST_USE struct error *tabulate_series(struct tabulator *tabulator);

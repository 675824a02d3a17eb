#include "perfdata/supply.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/pool.h"

#define MAX_HELPERS 8
#define MAX_AHEAD 32
#define MAX_FREE_PIECES 64
#define WORTH_HELP MIB

/* A piece that the survey found. */
struct step {
	u64 floor;
	u32 source, sequence;
	u64 offset, end; /* of its stored bytes, unless its source cannot seek */
};

/* The supply's view of a source. */
struct track {
	struct source *source;
	u64 start;
	u32 pieces_cut;
	bool busy, may_seek;
	VEC(struct step) steps;
};

struct slot {
	struct piece *piece;
	struct error *error;
	bool ready;
};

struct supply {
	struct track *tracks;
	size_t track_count;
	const struct piece_format *format;
	unsigned jobs, wanted_helpers, helper_count, depth;
	pthread_t helpers[MAX_HELPERS];
	ZSTD_DCtx *expander; /* the caller's */
	int interrupt;

	/* The lock guards the rest. Pieces number `taken` to `claimed` are in the slots. */
	pthread_mutex_t lock;
	pthread_cond_t work_wanted, work_done;
	bool stopping;
	unsigned guests; /* at work */
	u64 taken, claimed;
	struct slot slots[MAX_AHEAD];
	size_t current;		   /* the track being read, before a survey */
	VEC(struct step) schedule; /* after one: piece `scheduled_from` and all that follow */
	u64 scheduled_from;
	bool surveyed;
	struct piece *free_pieces;
	unsigned free_count;
};

struct error *supply_create(struct source *sources, size_t count, const struct piece_format *format,
			    unsigned jobs, struct supply **created)
{
	AUTO_FREE struct track *tracks = calloc(count, sizeof *tracks);
	struct supply *supply = tracks ? malloc(sizeof *supply) : NULL;
	bool large = false;

	TRY_ALLOC(supply);
	for (size_t i = 0; i < count; i++) {
		tracks[i] = (struct track){.source = &sources[i], .start = sources[i].position};
		large |= sources[i].end - sources[i].position > WORTH_HELP;
	}
	*supply = (struct supply){
		.tracks = TAKE(tracks),
		.track_count = count,
		.format = format,
		.jobs = pool_jobs(jobs),
		.interrupt = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.work_wanted = PTHREAD_COND_INITIALIZER,
		.work_done = PTHREAD_COND_INITIALIZER,
	};
	supply->wanted_helpers = large ? MIN(supply->jobs - 1, MAX_HELPERS) : 0;
	supply->depth = 8 + (MAX_AHEAD - 8) * supply->wanted_helpers / MAX_HELPERS;
	if (!sources->seekable) {
		sources->interrupt = supply->interrupt = eventfd(0, EFD_CLOEXEC);
		if (supply->interrupt < 0)
			supply->wanted_helpers = 0;
	}
	*created = supply;
	return NULL;
}

static const struct step *step_of(const struct supply *supply, u64 piece)
{
	u64 index = piece - supply->scheduled_from;

	return index < supply->schedule.count ? &supply->schedule.items[index] : NULL;
}

/* The track that the next piece comes from, or NULL at the end. */
static struct track *next_track(struct supply *supply)
{
	if (supply->surveyed) {
		const struct step *step = step_of(supply, supply->claimed);

		return step ? &supply->tracks[step->source] : NULL;
	}
	for (; supply->current < supply->track_count; supply->current++) {
		struct track *track = &supply->tracks[supply->current];

		if (track->busy || !track->source->finished)
			return track;
	}
	return NULL;
}

static bool can_claim(struct supply *supply)
{
	const struct track *track = next_track(supply);

	return track && !track->busy && supply->claimed - supply->taken < supply->depth;
}

static struct error *cut(struct track *track, const struct step *step, struct piece *piece,
			 const struct piece_format *format)
{
	TRY_ALLOC(piece);
	if (step && track->may_seek)
		source_seek(track->source, step->offset, step->end);
	return error_wrap(source_cut(track->source, piece, format), "cannot read %s",
			  track->source->path);
}

/* Fills the next slot. Takes and leaves the lock held, and does the work without it. */
static void claim(struct supply *supply, ZSTD_DCtx **expander)
{
	struct track *track = next_track(supply);
	const struct step *step = step_of(supply, supply->claimed);
	struct slot *slot = &supply->slots[supply->claimed++ % MAX_AHEAD];
	u64 rank =
		(u64)(track - supply->tracks) << 32 | (step ? step->sequence : track->pieces_cut++);
	struct piece *piece = supply->free_pieces;

	if (piece) {
		supply->free_pieces = piece->next_free;
		supply->free_count--;
	}
	track->busy = true;
	pthread_mutex_unlock(&supply->lock);

	piece = piece ?: calloc(1, sizeof *piece);
	struct error *error = cut(track, step, piece, supply->format);

	pthread_mutex_lock(&supply->lock);
	track->source->finished |= error != NULL;
	track->busy = false;
	if (can_claim(supply))
		pthread_cond_signal(&supply->work_wanted);
	pthread_cond_signal(&supply->work_done);
	pthread_mutex_unlock(&supply->lock);

	if (!error) {
		piece->rank = rank;
		piece->users = 1;
		error = piece_prepare(piece, supply->format, expander);
	}

	pthread_mutex_lock(&supply->lock);
	*slot = (struct slot){piece, error, true};
	pthread_cond_signal(&supply->work_done);
}

static void *help(void *argument)
{
	struct supply *supply = argument;
	ZSTD_DCtx *expander = NULL;
	LOCK_SCOPE(&supply->lock);

	while (!supply->stopping) {
		if (can_claim(supply))
			claim(supply, &expander);
		else
			pthread_cond_wait(&supply->work_wanted, &supply->lock);
	}
	ZSTD_freeDCtx(expander);
	return NULL;
}

void supply_expect_guests(struct supply *supply)
{
	if (supply->tracks->source->seekable)
		supply->wanted_helpers = 0;
}

bool supply_lend_hand(struct supply *supply, ZSTD_DCtx **expander)
{
	LOCK_SCOPE(&supply->lock);

	if (supply->stopping || !supply->tracks->source->seekable || !can_claim(supply))
		return false;
	supply->guests++;
	claim(supply, expander);
	supply->guests--;
	return true;
}

static void start_helpers(struct supply *supply)
{
	while (supply->helper_count < supply->wanted_helpers) {
		AUTO_DESTROY(error)
		struct error *error =
			thread_start(&supply->helpers[supply->helper_count], help, supply);

		if (error)
			supply->wanted_helpers =
				supply->helper_count; /* the caller does their work */
		else
			supply->helper_count++;
	}
}

static void stop_helpers(struct supply *supply)
{
	pthread_mutex_lock(&supply->lock);
	supply->stopping = true;
	pthread_cond_broadcast(&supply->work_wanted);
	while (supply->guests)
		pthread_cond_wait(&supply->work_done, &supply->lock);
	pthread_mutex_unlock(&supply->lock);
	if (supply->interrupt >= 0)
		eventfd_write(supply->interrupt, 1);
	while (supply->helper_count)
		pthread_join(supply->helpers[--supply->helper_count], NULL);
}

static struct error *empty_slot(struct slot *slot, struct piece **piece)
{
	struct slot was = *slot;

	*slot = (struct slot){0};
	if (was.error && was.piece)
		piece_destroy(TAKE(was.piece));
	*piece = was.piece;
	return was.error;
}

void supply_destroy(struct supply *supply)
{
	stop_helpers(supply);
	for (size_t i = 0; i < MAX_AHEAD; i++) {
		AUTO_DESTROY(piece) struct piece *piece = NULL;

		error_destroy(empty_slot(&supply->slots[i], &piece));
	}
	while (supply->free_pieces) {
		AUTO_DESTROY(piece) struct piece *piece = supply->free_pieces;

		supply->free_pieces = piece->next_free;
	}
	for (size_t i = 0; i < supply->track_count; i++)
		vec_deinit(&supply->tracks[i].steps);
	vec_deinit(&supply->schedule);
	ZSTD_freeDCtx(supply->expander);
	close_pointee(&supply->interrupt);
	free(supply->tracks);
	free(supply);
}

struct error *supply_take(struct supply *supply, struct piece **piece)
{
	struct slot *slot = &supply->slots[supply->taken % MAX_AHEAD];

	start_helpers(supply);
	LOCK_SCOPE(&supply->lock);
	while (!slot->ready) {
		bool idle = supply->claimed == supply->taken;

		if (idle && !next_track(supply)) {
			*piece = NULL;
			return NULL;
		}
		/* Lend a hand rather than wait, but do not get stuck on a stream's later bytes. */
		if (can_claim(supply) && (idle || supply->tracks->source->seekable))
			claim(supply, &supply->expander);
		else
			pthread_cond_wait(&supply->work_done, &supply->lock);
	}
	/* Helpers sleep until there is a good stretch of work. */
	if (supply->claimed - ++supply->taken <= supply->depth / 2)
		pthread_cond_signal(&supply->work_wanted);
	return empty_slot(slot, piece);
}

bool supply_may_block(struct supply *supply)
{
	if (supply->tracks->source->seekable)
		return false;
	LOCK_SCOPE(&supply->lock);
	return !supply->slots[supply->taken % MAX_AHEAD].ready;
}

void supply_drop(struct supply *supply, struct piece *piece)
{
	if (--piece->users)
		return;
	LOCK_SCOPE(&supply->lock);
	if (supply->free_count == MAX_FREE_PIECES || piece_memory(piece) > 2 * MIB) {
		piece_destroy(piece);
		return;
	}
	piece_clear(piece);
	piece->next_free = supply->free_pieces;
	supply->free_pieces = piece;
	supply->free_count++;
}

/* Cuts a source as the supply did and will, from the start, and notes the pieces still to come. */
static struct error *list_steps(struct supply *supply, struct track *track, struct source *scout,
				ZSTD_DCtx **expander)
{
	AUTO_DESTROY(piece) struct piece *piece = calloc(1, sizeof *piece);

	TRY_ALLOC(piece);
	for (u32 sequence = 0; !scout->finished; sequence++) {
		piece_clear(piece);
		TRY(source_cut(scout, piece, supply->format));
		if (sequence < track->pieces_cut)
			continue;
		TRY(piece_prepare(piece, supply->format, expander));

		/*
		 * A piece of no stored bytes only looks at the next ones, so it may see them all.
		 */
		u64 end = piece->stored_size ? piece->offset + piece->stored_size : scout->end;
		struct step step = {piece_earliest(piece), (u32)(track - supply->tracks), sequence,
				    piece->offset, end};
		TRY_ALLOC(vec_push(&track->steps, step));
	}
	return NULL;
}

static struct error *survey_track(void *context, size_t index, unsigned worker)
{
	struct supply *supply = context;
	struct track *track = &supply->tracks[index];
	AUTO(source_deinit) struct source scout = source_fork(track->source, track->start);
	ZSTD_DCtx *expander = NULL;
	struct error *error = list_steps(supply, track, &scout, &expander);

	ZSTD_freeDCtx(expander);
	TRY(error_wrap(error, "cannot read %s", scout.path));

	/* Where pieces must come in their stored order, each is due when any later one is. */
	track->may_seek = !scout.stream && !scout.show_compressed;
	for (size_t i = track->steps.count; !track->may_seek && i-- > 1;) {
		struct step *step = &track->steps.items[i];

		step[-1].floor = MIN(step[-1].floor, step->floor);
	}
	return NULL;
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return COMPARE(a->floor, b->floor) ?: COMPARE(a->source, b->source) ?: COMPARE(a->sequence, b->sequence);
}

struct error *supply_survey(struct supply *supply)
{
	stop_helpers(supply);
	TRY(pool_for(supply->jobs, supply->track_count, survey_track, supply));
	for (size_t i = 0; i < supply->track_count; i++) {
		vec_for_each (step, &supply->tracks[i].steps)
			TRY_ALLOC(vec_push(&supply->schedule, *step));
		vec_deinit(&supply->tracks[i].steps);
	}
	vec_sort(&supply->schedule, compare_steps);

	LOCK_SCOPE(&supply->lock);
	supply->stopping = false;
	supply->scheduled_from = supply->claimed;
	supply->surveyed = true;
	return NULL;
}

u64 supply_floor(const struct supply *supply)
{
	const struct step *step = step_of(supply, supply->taken);

	return step ? step->floor : 0;
}

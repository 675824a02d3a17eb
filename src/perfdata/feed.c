#include "perfdata/feed.h"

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

/* The feed's view of a source. */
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

struct feed {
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
	u64 taken, claimed;
	struct slot slots[MAX_AHEAD];
	size_t current;		   /* the track being read, before a survey */
	VEC(struct step) schedule; /* after one: piece `scheduled_from` and all that follow */
	u64 scheduled_from;
	bool surveyed;
	struct piece *free_pieces;
	unsigned free_count;
};

struct error *feed_create(struct source *sources, size_t count, const struct piece_format *format,
			  unsigned jobs, struct feed **created)
{
	AUTO_FREE struct track *tracks = calloc(count, sizeof *tracks);
	struct feed *feed = tracks ? malloc(sizeof *feed) : NULL;
	bool large = false;

	TRY_ALLOC(feed);
	for (size_t i = 0; i < count; i++) {
		tracks[i] = (struct track){.source = &sources[i], .start = sources[i].position};
		large |= sources[i].end - sources[i].position > WORTH_HELP;
	}
	*feed = (struct feed){
		.tracks = TAKE(tracks),
		.track_count = count,
		.format = format,
		.jobs = pool_jobs(jobs),
		.interrupt = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.work_wanted = PTHREAD_COND_INITIALIZER,
		.work_done = PTHREAD_COND_INITIALIZER,
	};
	feed->wanted_helpers = large ? MIN(feed->jobs - 1, MAX_HELPERS) : 0;
	feed->depth = 8 + (MAX_AHEAD - 8) * feed->wanted_helpers / MAX_HELPERS;
	if (!sources->seekable) {
		sources->interrupt = feed->interrupt = eventfd(0, EFD_CLOEXEC);
		if (feed->interrupt < 0)
			feed->wanted_helpers = 0;
	}
	*created = feed;
	return NULL;
}

static const struct step *step_of(const struct feed *feed, u64 piece)
{
	u64 index = piece - feed->scheduled_from;

	return index < feed->schedule.count ? &feed->schedule.items[index] : NULL;
}

/* The track that the next piece comes from, or NULL at the end. */
static struct track *next_track(struct feed *feed)
{
	if (feed->surveyed) {
		const struct step *step = step_of(feed, feed->claimed);

		return step ? &feed->tracks[step->source] : NULL;
	}
	for (; feed->current < feed->track_count; feed->current++) {
		struct track *track = &feed->tracks[feed->current];

		if (track->busy || !track->source->finished)
			return track;
	}
	return NULL;
}

static bool can_claim(struct feed *feed)
{
	const struct track *track = next_track(feed);

	return track && !track->busy && feed->claimed - feed->taken < feed->depth;
}

static struct error *cut(struct track *track, const struct step *step, struct piece *piece)
{
	TRY_ALLOC(piece);
	if (step && track->may_seek)
		source_seek(track->source, step->offset, step->end);
	return error_wrap(source_cut(track->source, piece), "cannot read %s", track->source->path);
}

/* Fills the next slot. Takes and leaves the lock held, and does the work without it. */
static void claim(struct feed *feed, ZSTD_DCtx **expander)
{
	struct track *track = next_track(feed);
	const struct step *step = step_of(feed, feed->claimed);
	struct slot *slot = &feed->slots[feed->claimed++ % MAX_AHEAD];
	u64 rank =
		(u64)(track - feed->tracks) << 32 | (step ? step->sequence : track->pieces_cut++);
	struct piece *piece = feed->free_pieces;

	if (piece) {
		feed->free_pieces = piece->next_free;
		feed->free_count--;
	}
	track->busy = true;
	pthread_mutex_unlock(&feed->lock);

	piece = piece ?: calloc(1, sizeof *piece);
	struct error *error = cut(track, step, piece);

	pthread_mutex_lock(&feed->lock);
	track->source->finished |= error != NULL;
	track->busy = false;
	if (can_claim(feed))
		pthread_cond_signal(&feed->work_wanted);
	pthread_cond_signal(&feed->work_done);
	pthread_mutex_unlock(&feed->lock);

	if (!error) {
		piece->rank = rank;
		piece->users = 1;
		error = piece_prepare(piece, feed->format, expander);
	}

	pthread_mutex_lock(&feed->lock);
	*slot = (struct slot){piece, error, true};
	pthread_cond_signal(&feed->work_done);
}

static void *help(void *argument)
{
	struct feed *feed = argument;
	ZSTD_DCtx *expander = NULL;
	LOCK_SCOPE(&feed->lock);

	while (!feed->stopping) {
		if (can_claim(feed))
			claim(feed, &expander);
		else
			pthread_cond_wait(&feed->work_wanted, &feed->lock);
	}
	ZSTD_freeDCtx(expander);
	return NULL;
}

static void start_helpers(struct feed *feed)
{
	while (feed->helper_count < feed->wanted_helpers) {
		AUTO_DESTROY(error)
		struct error *error = thread_start(&feed->helpers[feed->helper_count], help, feed);

		if (error)
			feed->wanted_helpers = feed->helper_count; /* the caller does their work */
		else
			feed->helper_count++;
	}
}

static void stop_helpers(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	feed->stopping = true;
	pthread_cond_broadcast(&feed->work_wanted);
	pthread_mutex_unlock(&feed->lock);
	if (feed->interrupt >= 0)
		eventfd_write(feed->interrupt, 1);
	while (feed->helper_count)
		pthread_join(feed->helpers[--feed->helper_count], NULL);
	feed->stopping = false;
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

void feed_destroy(struct feed *feed)
{
	stop_helpers(feed);
	for (size_t i = 0; i < MAX_AHEAD; i++) {
		AUTO_DESTROY(piece) struct piece *piece = NULL;

		error_destroy(empty_slot(&feed->slots[i], &piece));
	}
	while (feed->free_pieces) {
		AUTO_DESTROY(piece) struct piece *piece = feed->free_pieces;

		feed->free_pieces = piece->next_free;
	}
	for (size_t i = 0; i < feed->track_count; i++)
		vec_deinit(&feed->tracks[i].steps);
	vec_deinit(&feed->schedule);
	ZSTD_freeDCtx(feed->expander);
	close_pointee(&feed->interrupt);
	free(feed->tracks);
	free(feed);
}

struct error *feed_take(struct feed *feed, struct piece **piece)
{
	struct slot *slot = &feed->slots[feed->taken % MAX_AHEAD];

	start_helpers(feed);
	LOCK_SCOPE(&feed->lock);
	while (!slot->ready) {
		bool idle = feed->claimed == feed->taken;

		if (idle && !next_track(feed)) {
			*piece = NULL;
			return NULL;
		}
		/* Lend a hand rather than wait, but do not get stuck on a stream's later bytes. */
		if (can_claim(feed) && (idle || feed->tracks->source->seekable))
			claim(feed, &feed->expander);
		else
			pthread_cond_wait(&feed->work_done, &feed->lock);
	}
	/* Helpers sleep until there is a good stretch of work. */
	if (feed->claimed - ++feed->taken <= feed->depth / 2)
		pthread_cond_signal(&feed->work_wanted);
	return empty_slot(slot, piece);
}

bool feed_may_block(struct feed *feed)
{
	if (feed->tracks->source->seekable)
		return false;
	LOCK_SCOPE(&feed->lock);
	return !feed->slots[feed->taken % MAX_AHEAD].ready;
}

void feed_drop(struct feed *feed, struct piece *piece)
{
	if (--piece->users)
		return;
	LOCK_SCOPE(&feed->lock);
	if (feed->free_count == MAX_FREE_PIECES || piece_memory(piece) > 2 * MIB) {
		piece_destroy(piece);
		return;
	}
	piece_clear(piece);
	piece->next_free = feed->free_pieces;
	feed->free_pieces = piece;
	feed->free_count++;
}

/* Cuts a source as the feed did and will, from the start, and notes the pieces still to come. */
static struct error *list_steps(struct feed *feed, struct track *track, struct source *scout,
				ZSTD_DCtx **expander)
{
	AUTO_DESTROY(piece) struct piece *piece = calloc(1, sizeof *piece);

	TRY_ALLOC(piece);
	for (u32 sequence = 0; !scout->finished; sequence++) {
		piece_clear(piece);
		TRY(source_cut(scout, piece));
		if (sequence < track->pieces_cut)
			continue;
		TRY(piece_prepare(piece, feed->format, expander));

		/* A piece of no stored bytes only looks at the next ones, so it may see them all.
		 */
		u64 end = piece->stored_size ? piece->offset + piece->stored_size : scout->end;
		struct step step = {piece_earliest(piece), (u32)(track - feed->tracks), sequence,
				    piece->offset, end};
		TRY_ALLOC(vec_push(&track->steps, step));
	}
	return NULL;
}

static struct error *survey_track(void *context, size_t index, unsigned worker)
{
	struct feed *feed = context;
	struct track *track = &feed->tracks[index];
	AUTO(source_deinit) struct source scout = source_fork(track->source, track->start);
	ZSTD_DCtx *expander = NULL;
	struct error *error = list_steps(feed, track, &scout, &expander);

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

struct error *feed_survey(struct feed *feed)
{
	stop_helpers(feed);
	TRY(pool_for(feed->jobs, feed->track_count, survey_track, feed));
	for (size_t i = 0; i < feed->track_count; i++) {
		vec_for_each (step, &feed->tracks[i].steps)
			TRY_ALLOC(vec_push(&feed->schedule, *step));
		vec_deinit(&feed->tracks[i].steps);
	}
	vec_sort(&feed->schedule, compare_steps);
	feed->scheduled_from = feed->claimed;
	feed->surveyed = true;
	return NULL;
}

u64 feed_floor(const struct feed *feed)
{
	const struct step *step = step_of(feed, feed->taken);

	return step ? step->floor : 0;
}

#include "perfdata/read/read_ahead.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/pool.h"
#include "perfdata/read/guess.h"

#define MAX_HELPERS 8
#define MAX_AHEAD 256
#define LEAST_AHEAD 8
#define WORTH_HELP MIB

/* A piece that the survey found. */
struct surveyed_piece {
	u64 floor;
	u32 source, sequence;
	u64 offset, end; /* of its stored bytes, unless its source cannot seek */
};

/* The read-ahead's view of a source. */
struct track {
	struct source *source;
	u32 pieces_cut;
	u64 start;	    /* from where the source itself has cut them, */
	u32 start_sequence; /* and the number of the first */
	u64 guessed_until;
	bool guessing, busy, may_seek;
	VEC(struct surveyed_piece) steps;
};

struct slot {
	struct piece *piece;
	struct error *error;
	bool ready;
};

struct read_ahead {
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
	size_t current; /* the track being read, before a survey */
	/* After one: piece `scheduled_from` and all that follow. */
	VEC(struct surveyed_piece) schedule;
	u64 scheduled_from;
	bool surveyed;
	struct piece *free_pieces;
	unsigned free_count;
};

struct error *read_ahead_create(struct source *sources, size_t count,
				const struct piece_format *format, unsigned jobs,
				struct read_ahead **created)
{
	AUTO_FREE struct track *tracks = calloc(count, sizeof *tracks);
	struct read_ahead *ahead = tracks ? malloc(sizeof *ahead) : NULL;
	bool large = false;

	TRY_ALLOC(ahead);
	for (size_t i = 0; i < count; i++) {
		struct source *source = &sources[i];

		tracks[i] = (struct track){source, .start = source->position,
					   .guessed_until = source->position,
					   .guessing = guess_suits(source)};
		large |= source->end - source->position > WORTH_HELP;
	}
	*ahead = (struct read_ahead){
		.tracks = TAKE(tracks),
		.track_count = count,
		.format = format,
		.jobs = pool_jobs(jobs),
		.interrupt = -1,
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.work_wanted = PTHREAD_COND_INITIALIZER,
		.work_done = PTHREAD_COND_INITIALIZER,
	};
	ahead->wanted_helpers = large ? MIN(ahead->jobs - 1, MAX_HELPERS) : 0;
	ahead->depth = LEAST_AHEAD + 3 * ahead->wanted_helpers;
	if (!sources->seekable) {
		sources->interrupt = ahead->interrupt = eventfd(0, EFD_CLOEXEC);
		if (ahead->interrupt < 0)
			ahead->wanted_helpers = 0;
	}
	*created = ahead;
	return NULL;
}

static const struct surveyed_piece *step_of(const struct read_ahead *ahead, u64 piece)
{
	u64 index = piece - ahead->scheduled_from;

	return index < ahead->schedule.count ? &ahead->schedule.items[index] : NULL;
}

/* The track that the next piece comes from, or NULL at the end. */
static struct track *next_track(struct read_ahead *ahead)
{
	if (ahead->surveyed) {
		const struct surveyed_piece *step = step_of(ahead, ahead->claimed);

		return step ? &ahead->tracks[step->source] : NULL;
	}
	for (; ahead->current < ahead->track_count; ahead->current++) {
		struct track *track = &ahead->tracks[ahead->current];

		if (track->busy || !track->source->finished)
			return track;
	}
	return NULL;
}

static bool can_claim(struct read_ahead *ahead)
{
	const struct track *track = next_track(ahead);

	return track && ahead->claimed - ahead->taken < ahead->depth &&
	       (track->guessing ? track->guessed_until < track->source->end : !track->busy);
}

static void stop_guessing(struct track *track)
{
	if (!track->guessing)
		return;
	track->guessing = false;
	track->start = track->source->position;
	track->start_sequence = track->pieces_cut;
}

/* This and the next are called with the lock held, and give it up while they work. */
static struct error *cut(struct read_ahead *ahead, struct track *track,
			 const struct surveyed_piece *step, struct piece *piece)
{
	track->busy = true;
	pthread_mutex_unlock(&ahead->lock);
	if (step && track->may_seek)
		source_seek(track->source, step->offset, step->end);
	struct error *error = source_cut(track->source, piece, ahead->format);
	pthread_mutex_lock(&ahead->lock);

	track->source->finished |= error != NULL;
	track->busy = false;
	pthread_cond_signal(&ahead->work_done);
	return error_wrap(error, "cannot read %s", track->source->path);
}

/* Fills the next slot. */
static void claim(struct read_ahead *ahead, u32 worker, ZSTD_DCtx **expander)
{
	struct track *track = next_track(ahead);
	const struct surveyed_piece *step = step_of(ahead, ahead->claimed);
	struct slot *slot = &ahead->slots[ahead->claimed++ % MAX_AHEAD];
	struct piece *piece = ahead->free_pieces ?: calloc(1, sizeof *piece);
	struct error *error = NULL;

	if (!piece) {
		*slot = (struct slot){.error = error_no_memory(), .ready = true};
		pthread_cond_signal(&ahead->work_done);
		return;
	}
	ahead->free_count -= piece == ahead->free_pieces;
	ahead->free_pieces = TAKE(piece->next_free);
	piece->rank =
		(u64)(track - ahead->tracks) << 32 | (step ? step->sequence : track->pieces_cut++);
	piece->worker = worker;
	piece->users = 1;
	if (track->guessing)
		guess_assign(piece, track->source, &track->guessed_until);
	else
		error = cut(ahead, track, step, piece);
	if (can_claim(ahead))
		pthread_cond_signal(&ahead->work_wanted);
	pthread_mutex_unlock(&ahead->lock);

	if (!error)
		error = piece->guessed ? guess_read(piece, track->source, ahead->format)
				       : piece_prepare(piece, ahead->format, expander);

	pthread_mutex_lock(&ahead->lock);
	*slot = (struct slot){piece, error, true};
	pthread_cond_signal(&ahead->work_done);
}

static void *help(void *argument)
{
	struct read_ahead *ahead = argument;
	ZSTD_DCtx *expander = NULL;
	LOCK_SCOPE(&ahead->lock);

	while (!ahead->stopping) {
		if (can_claim(ahead))
			claim(ahead, NO_WORKER, &expander);
		else
			pthread_cond_wait(&ahead->work_wanted, &ahead->lock);
	}
	ZSTD_freeDCtx(expander);
	return NULL;
}

void read_ahead_expect_guests(struct read_ahead *ahead)
{
	if (!ahead->tracks->source->seekable)
		return;
	ahead->wanted_helpers = 0;
	ahead->depth = MIN(LEAST_AHEAD + 2 * ahead->jobs, MAX_AHEAD);
}

bool read_ahead_lend_hand(struct read_ahead *ahead, u32 worker, ZSTD_DCtx **expander)
{
	LOCK_SCOPE(&ahead->lock);

	if (ahead->stopping || !ahead->tracks->source->seekable || !can_claim(ahead))
		return false;
	ahead->guests++;
	claim(ahead, worker, expander);
	ahead->guests--;
	return true;
}

static void start_helpers(struct read_ahead *ahead)
{
	while (ahead->helper_count < ahead->wanted_helpers) {
		AUTO_DESTROY(error)
		struct error *error =
			thread_start(&ahead->helpers[ahead->helper_count], help, ahead);

		if (error)
			ahead->wanted_helpers =
				ahead->helper_count; /* the caller does their work */
		else
			ahead->helper_count++;
	}
}

static void stop_helpers(struct read_ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->stopping = true;
	pthread_cond_broadcast(&ahead->work_wanted);
	while (ahead->guests)
		pthread_cond_wait(&ahead->work_done, &ahead->lock);
	pthread_mutex_unlock(&ahead->lock);
	if (ahead->interrupt >= 0)
		eventfd_write(ahead->interrupt, 1);
	while (ahead->helper_count)
		pthread_join(ahead->helpers[--ahead->helper_count], NULL);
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

void read_ahead_destroy(struct read_ahead *ahead)
{
	stop_helpers(ahead);
	for (size_t i = 0; i < MAX_AHEAD; i++) {
		AUTO_DESTROY(piece) struct piece *piece = NULL;

		error_destroy(empty_slot(&ahead->slots[i], &piece));
	}
	while (ahead->free_pieces) {
		AUTO_DESTROY(piece) struct piece *piece = ahead->free_pieces;

		ahead->free_pieces = piece->next_free;
	}
	for (size_t i = 0; i < ahead->track_count; i++)
		vec_deinit(&ahead->tracks[i].steps);
	vec_deinit(&ahead->schedule);
	ZSTD_freeDCtx(ahead->expander);
	close_pointee(&ahead->interrupt);
	free(ahead->tracks);
	free(ahead);
}

static struct error *await_piece(struct read_ahead *ahead, struct piece **piece)
{
	struct slot *slot = &ahead->slots[ahead->taken % MAX_AHEAD];
	LOCK_SCOPE(&ahead->lock);

	while (!slot->ready) {
		bool idle = ahead->claimed == ahead->taken;

		if (idle && !next_track(ahead)) {
			*piece = NULL;
			return NULL;
		}
		/* Lend a hand rather than wait, but do not get stuck on a stream's later bytes. */
		if (can_claim(ahead) && (idle || ahead->tracks->source->seekable))
			claim(ahead, NO_WORKER, &ahead->expander);
		else
			pthread_cond_wait(&ahead->work_done, &ahead->lock);
	}
	/* Helpers sleep until there is a good stretch of work. */
	if (ahead->claimed - ++ahead->taken <= ahead->depth / 2)
		pthread_cond_signal(&ahead->work_wanted);
	return empty_slot(slot, piece);
}

/* Only the taker ends the guessing, so it may look at that without the lock. */
static struct error *confirm(struct read_ahead *ahead, struct piece *piece)
{
	struct track *track = &ahead->tracks[piece->rank >> 32];
	bool goes_on;

	if (!track->guessing) {
		piece_clear(piece);
		piece->stored_size = 0;
		return NULL;
	}
	TRY(guess_confirm(piece, track->source, ahead->format, &goes_on));
	if (!goes_on) {
		LOCK_SCOPE(&ahead->lock);
		stop_guessing(track);
		pthread_cond_signal(&ahead->work_wanted);
	}
	return NULL;
}

struct error *read_ahead_take(struct read_ahead *ahead, struct piece **taken)
{
	AUTO_DESTROY(piece) struct piece *piece = NULL;

	start_helpers(ahead);
	TRY(await_piece(ahead, &piece));
	if (piece && piece->guessed)
		TRY(confirm(ahead, piece));
	*taken = TAKE(piece);
	return NULL;
}

bool read_ahead_is_ready(struct read_ahead *ahead)
{
	LOCK_SCOPE(&ahead->lock);
	return ahead->slots[ahead->taken % MAX_AHEAD].ready;
}

void read_ahead_drop(struct read_ahead *ahead, struct piece *piece)
{
	if (--piece->users)
		return;
	LOCK_SCOPE(&ahead->lock);
	if (ahead->free_count == 4 * ahead->depth || piece_memory(piece) > 2 * MIB) {
		piece_destroy(piece);
		return;
	}
	piece_clear(piece);
	piece->next_free = ahead->free_pieces;
	ahead->free_pieces = piece;
	ahead->free_count++;
}

/* Cuts a source as the read-ahead did and will, and notes the pieces still to come. */
static struct error *list_steps(struct read_ahead *ahead, struct track *track, struct source *scout,
				ZSTD_DCtx **expander)
{
	AUTO_DESTROY(piece) struct piece *piece = calloc(1, sizeof *piece);

	TRY_ALLOC(piece);
	for (u32 sequence = track->start_sequence; !scout->finished; sequence++) {
		piece_clear(piece);
		TRY(source_cut(scout, piece, ahead->format));
		if (sequence < track->pieces_cut)
			continue;
		TRY(piece_prepare(piece, ahead->format, expander));

		/*
		 * A piece of no stored bytes only looks at the next ones, so it may see them all.
		 */
		u64 end = piece->stored_size ? piece->offset + piece->stored_size : scout->end;
		struct surveyed_piece step = {piece_earliest(piece), (u32)(track - ahead->tracks),
					      sequence, piece->offset, end};
		TRY_ALLOC(vec_push(&track->steps, step));
	}
	return NULL;
}

static struct error *survey_track(void *context, size_t index, unsigned worker)
{
	struct read_ahead *ahead = context;
	struct track *track = &ahead->tracks[index];
	AUTO(source_deinit) struct source scout = source_fork(track->source, track->start);
	ZSTD_DCtx *expander = NULL;
	struct error *error = list_steps(ahead, track, &scout, &expander);

	ZSTD_freeDCtx(expander);
	TRY(error_wrap(error, "cannot read %s", scout.path));

	/* Where pieces must come in their stored order, each is due when any later one is. */
	track->may_seek = !scout.stream && !scout.show_compressed;
	for (size_t i = track->steps.count; !track->may_seek && i-- > 1;) {
		struct surveyed_piece *step = &track->steps.items[i];

		step[-1].floor = MIN(step[-1].floor, step->floor);
	}
	return NULL;
}

static int compare_steps(const void *left, const void *right)
{
	const struct surveyed_piece *a = left, *b = right;

	return COMPARE(a->floor, b->floor) ?: COMPARE(a->source, b->source) ?: COMPARE(a->sequence, b->sequence);
}

struct error *read_ahead_survey(struct read_ahead *ahead)
{
	stop_helpers(ahead);
	for (size_t i = 0; i < ahead->track_count; i++)
		stop_guessing(&ahead->tracks[i]);
	TRY(pool_for(ahead->jobs, ahead->track_count, survey_track, ahead));
	for (size_t i = 0; i < ahead->track_count; i++) {
		vec_for_each (step, &ahead->tracks[i].steps)
			TRY_ALLOC(vec_push(&ahead->schedule, *step));
		vec_deinit(&ahead->tracks[i].steps);
	}
	vec_sort(&ahead->schedule, compare_steps);

	LOCK_SCOPE(&ahead->lock);
	ahead->stopping = false;
	ahead->scheduled_from = ahead->claimed;
	ahead->surveyed = true;
	return NULL;
}

u64 read_ahead_floor(const struct read_ahead *ahead)
{
	const struct surveyed_piece *step = step_of(ahead, ahead->taken);

	return step ? step->floor : 0;
}

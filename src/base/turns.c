#include "base/turns.h"

#define MOST_HELD (8 * MIB)
#define MOST_IN_TURN (4 * MIB)

void turns_init(struct turns *turns, int fd)
{
	*turns = (struct turns){fd, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
				.changed = PTHREAD_COND_INITIALIZER};
}

void turns_deinit(struct turns *turns)
{
	for (size_t i = 0; i < TURNS_AHEAD; i++)
		buffer_deinit(&turns->early[i].text);
	vec_for_each (spare, &turns->spares)
		buffer_deinit(spare);
	vec_deinit(&turns->spares);
}

/* False once they are abandoned. */
static bool await(struct turns *turns, u64 turn, bool may_be_early)
{
	while (!turns->abandoned && turn != turns->current &&
	       !(may_be_early && turn - turns->current < TURNS_AHEAD && turns->held < MOST_HELD))
		pthread_cond_wait(&turns->changed, &turns->lock);
	return !turns->abandoned;
}

/* Only the current turn writes, so it needs no lock for that. */
static struct error *write_current(struct turns *turns, struct buffer *text)
{
	pthread_mutex_unlock(&turns->lock);
	struct error *error = buffer_flush(text, turns->fd);
	pthread_mutex_lock(&turns->lock);
	return error;
}

struct error *turns_end(struct turns *turns, u64 turn, struct buffer *text)
{
	LOCK_SCOPE(&turns->lock);

	if (!await(turns, turn, true)) {
		text->size = 0;
		return NULL;
	}
	if (turn != turns->current) {
		turns->early[turn % TURNS_AHEAD] = (struct early_text){*text, true};
		turns->held += text->capacity;
		*text = turns->spares.count ? turns->spares.items[--turns->spares.count]
					    : (struct buffer){0};
		return NULL;
	}
	TRY(write_current(turns, text));
	for (struct early_text *next;
	     (next = &turns->early[++turns->current % TURNS_AHEAD])->ready;) {
		TRY(write_current(turns, &next->text));
		turns->held -= next->text.capacity;
		if (next->text.capacity > MIB || !vec_push(&turns->spares, next->text))
			buffer_deinit(&next->text);
		*next = (struct early_text){0};
		pthread_cond_broadcast(&turns->changed);
	}
	pthread_cond_broadcast(&turns->changed);
	return NULL;
}

struct error *turns_spill(struct turns *turns, u64 turn, struct buffer *text)
{
	if (text->size < MOST_IN_TURN)
		return NULL;
	LOCK_SCOPE(&turns->lock);
	if (await(turns, turn, false))
		return write_current(turns, text);
	text->size = 0;
	return NULL;
}

void turns_abandon(struct turns *turns)
{
	LOCK_SCOPE(&turns->lock);
	turns->abandoned = true;
	pthread_cond_broadcast(&turns->changed);
}

struct writing {
	struct rows rows;
	_Atomic u64 next;
	struct turns turns;
};

static struct error *take_turns(struct writing *writing, struct row_turn *turn)
{
	const struct rows *rows = &writing->rows;

	while (!writing->turns.abandoned) {
		turn->turn = writing->next++;
		turn->first = turn->turn * rows->at_once;
		turn->end = MIN(turn->first + rows->at_once, rows->count);
		if (turn->first >= turn->end)
			break;
		TRY(rows->add(rows->context, turn));
		TRY(turns_end(&writing->turns, turn->turn, &turn->text));
	}
	return NULL;
}

static struct error *work(void *context, size_t index, unsigned worker)
{
	struct writing *writing = context;
	struct row_turn turn = {.worker = worker, .turns = &writing->turns};
	struct error *error = take_turns(writing, &turn);

	if (error)
		turns_abandon(&writing->turns);
	buffer_deinit(&turn.text);
	return error;
}

struct error *write_rows(unsigned jobs, struct rows rows, int fd)
{
	struct writing writing = {rows};

	turns_init(&writing.turns, fd);
	struct error *error = pool_for(
		jobs, MIN(pool_jobs(jobs), rows.count / rows.at_once / 2 + 1), work, &writing);
	turns_deinit(&writing.turns);
	return error;
}

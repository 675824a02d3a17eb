#include "perfdata/write/spool.h"

#include <errno.h>

#include "base/file.h"
#include "base/pool.h"

/* Precedes the bytes of each write. */
struct order {
	u64 offset, size;
};

static void carry_out(struct spool *spool, struct bytes orders)
{
	for (size_t at = 0; at < orders.size && !*spool->failure;) {
		struct order order;
		int none = 0;

		memcpy(&order, orders.data + at, sizeof order);
		at += sizeof order;

		AUTO_DESTROY(error)
		struct error *error =
			write_all_at(spool->fd, orders.data + at, order.size, order.offset);
		if (error)
			atomic_compare_exchange_strong(spool->failure, &none,
						       error_number(error) ?: EIO);
		at += order.size;
	}
}

/* Trades the orders that are done for those that wait. False at the end. */
static bool take_orders(struct spool *spool, struct buffer *orders)
{
	LOCK_SCOPE(&spool->lock);

	spool->backlog -= orders->size;
	orders->size = 0;
	pthread_cond_broadcast(&spool->changed);
	while (!spool->waiting.size && !spool->ending)
		pthread_cond_wait(&spool->changed, &spool->lock);
	SWAP(*orders, spool->waiting);
	return orders->size;
}

static void *write_behind(void *spool)
{
	AUTO(buffer_deinit) struct buffer orders = {0};

	while (take_orders(spool, &orders))
		carry_out(spool, buffer_bytes(&orders));
	return NULL;
}

struct error *spool_start(struct spool *spool, int fd, atomic_int *failure)
{
	spool->fd = fd;
	spool->failure = failure;
	TRY(thread_start(&spool->thread, write_behind, spool));
	spool->started = true;
	return NULL;
}

void spool_end(struct spool *spool)
{
	if (!spool->started)
		return;
	{
		LOCK_SCOPE(&spool->lock);
		spool->ending = true;
		pthread_cond_broadcast(&spool->changed);
	}
	pthread_join(spool->thread, NULL);
	buffer_deinit(&spool->waiting);
	spool->started = false;
}

struct error *spool_add(struct spool *spool, const void *data, size_t size, u64 offset)
{
	struct order order = {offset, size};
	LOCK_SCOPE(&spool->lock);

	while (spool->backlog && spool->backlog + size > SPOOL_CAPACITY)
		pthread_cond_wait(&spool->changed, &spool->lock);
	TRY_ALLOC(buffer_room(&spool->waiting, sizeof order + size));
	buffer_add(&spool->waiting, &order, sizeof order);
	buffer_add(&spool->waiting, data, size);
	spool->backlog += sizeof order + size;
	pthread_cond_broadcast(&spool->changed);
	return NULL;
}

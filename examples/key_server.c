/*
 * A key-value server with markers, and with a flaw for them to find: see docs/markers.md.
 *
 * It listens on a loopback port, and brings its own client so that there is something to watch.
 * It runs until it is interrupted, or with --requests N until it has answered that many.
 */
#include <arpa/inet.h>
#include <perch/trace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	KEYS = 400000,
	WRITES_BETWEEN_COMPACTIONS = 250
};

struct entry {
	unsigned key, value;
};

/* A sorted table, and the writes that came after it was sorted. */
static struct entry table[KEYS + WRITES_BETWEEN_COMPACTIONS];
static size_t sorted_count, entry_count;

static int compare_keys(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

static struct entry *find_entry(unsigned key)
{
	for (size_t i = sorted_count; i < entry_count; i++)
		if (table[i].key == key)
			return &table[i];
	return bsearch(&(struct entry){key, 0}, table, sorted_count, sizeof *table, compare_keys);
}

/* The flaw: whichever request fills the table's tail pays for sorting all of it. */
static void compact_store(void)
{
	qsort(table, entry_count, sizeof *table, compare_keys);
	PERCH_PRINTF(store, compacted, "%zu entries, %zu of them new", entry_count,
		     entry_count - sorted_count);
	sorted_count = entry_count = entry_count < KEYS ? entry_count : KEYS;
}

static unsigned get_or_add(unsigned key)
{
	const struct entry *found = find_entry(key);

	if (found)
		return found->value;
	PERCH_MARK(store, miss, PERCH_U64(key, key));
	table[entry_count++] = (struct entry){key, key / 2};
	if (entry_count - sorted_count == WRITES_BETWEEN_COMPACTIONS)
		compact_store();
	return key / 2;
}

static void answer(int connection, const char *peer, unsigned key)
{
	PERCH_SPAN(server, request, PERCH_STR(peer, peer), PERCH_U64(key, key));
	unsigned value = get_or_add(key);

	send(connection, &value, sizeof value, MSG_NOSIGNAL);
}

static void *run_client(void *address)
{
	int connection = socket(AF_INET, SOCK_STREAM, 0);
	unsigned key = 1, value;

	if (connect(connection, address, sizeof(struct sockaddr_in)) != 0) {
		perror("key_server: connect");
		exit(1);
	}
	do
		key = key * 1664525 + 1013904223;
	while (send(connection, &key, sizeof key, MSG_NOSIGNAL) == sizeof key &&
	       recv(connection, &value, sizeof value, MSG_WAITALL) == sizeof value &&
	       usleep(100) == 0);
	return NULL;
}

static int listen_on_loopback(struct sockaddr_in *address)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof *address;

	*address =
		(struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	if (bind(listener, (struct sockaddr *)address, size) != 0 || listen(listener, 1) != 0 ||
	    getsockname(listener, (struct sockaddr *)address, &size) != 0) {
		perror("key_server: listen");
		exit(1);
	}
	return listener;
}

int main(int argc, char **argv)
{
	long limit =
		argc == 3 && strcmp(argv[1], "--requests") == 0 ? strtol(argv[2], NULL, 10) : -1;
	static struct sockaddr_in address, peer;
	socklen_t size = sizeof peer;
	int listener = listen_on_loopback(&address);
	pthread_t client;
	unsigned key;

	for (; entry_count < KEYS; sorted_count = ++entry_count)
		table[entry_count] = (struct entry){entry_count * 10000, 0};
	if (pthread_create(&client, NULL, run_client, &address) != 0)
		return 1;

	int connection = accept(listener, (struct sockaddr *)&peer, &size);
	const char *peer_name = inet_ntoa(peer.sin_addr);

	while (limit-- != 0 && recv(connection, &key, sizeof key, MSG_WAITALL) == sizeof key)
		answer(connection, peer_name, key);
	return 0;
}

/* Something to profile: two threads make up text, then count and rank its words. */
#include <ctype.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_SIZE (4 << 20)
#define SLOTS (1 << 20)
#define ROUNDS 6
#define SEPARATE __attribute__((noinline))

struct word {
	const char *text;
	unsigned count;
};

static uint32_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005u + 1442695040888963407u;
	return (uint32_t)(*state >> 33);
}

SEPARATE static void make_text(char *text, uint64_t *state)
{
	for (size_t at = 0; at + 16 < TEXT_SIZE;) {
		uint32_t rarity = next_random(state) % 18;
		at += (size_t)sprintf(text + at, "W%x ", next_random(state) % (2u << rarity));
	}
}

SEPARATE static void fold_case(char *text)
{
	for (; *text; text++)
		*text = (char)tolower((unsigned char)*text);
}

static uint32_t hash_word(const char *text)
{
	uint32_t hash = 2166136261u;

	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * 16777619u;
	return hash;
}

static struct word *find_word(struct word *table, const char *text)
{
	uint32_t slot = hash_word(text) % SLOTS;

	while (table[slot].text && strcmp(table[slot].text, text) != 0)
		slot = (slot + 1) % SLOTS;
	table[slot].text = text;
	return &table[slot];
}

SEPARATE static void count_words(char *text, struct word *table)
{
	char *rest;

	memset(table, 0, SLOTS * sizeof *table);
	for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
		find_word(table, word)->count++;
}

static int by_count(const void *left, const void *right)
{
	const struct word *a = left, *b = right;

	return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
				    : strcmp(a->text, b->text);
}

SEPARATE static size_t rank_words(struct word *table)
{
	size_t count = 0;

	for (size_t slot = 0; slot < SLOTS; slot++)
		if (table[slot].text)
			table[count++] = table[slot];
	qsort(table, count, sizeof *table, by_count);
	return count;
}

static void *work(void *seed)
{
	char *text = malloc(TEXT_SIZE);
	struct word *table = malloc(SLOTS * sizeof *table);
	size_t distinct = 0;

	for (int round = 0; text && table && round < ROUNDS; round++) {
		make_text(text, seed);
		fold_case(text);
		count_words(text, table);
		distinct = rank_words(table);
	}
	if (distinct)
		printf("%zu distinct words; the commonest is %s\n", distinct, table[0].text);
	free(text);
	free(table);
	return NULL;
}

int main(void)
{
	uint64_t seeds[] = {1, 2};
	pthread_t other;

	if (pthread_create(&other, NULL, work, &seeds[0]) != 0)
		return EXIT_FAILURE;
	work(&seeds[1]);
	return pthread_join(other, NULL);
}

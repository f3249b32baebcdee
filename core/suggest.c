#include "core/suggest.h"

#include "core/base.h"

#include <string.h>
#include <strings.h>

enum {
    LONGEST_WORD = 63,
    SHORTEST_PART = 3
};

/* Not tolower(), which follows the locale of the program that loaded us. */
static int fold(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A' + 'a';
    return c == '_' ? '-' : c;
}

size_t lg_word_distance(const char *a, const char *b)
{
    const size_t a_length = strlen(a), b_length = strlen(b);
    uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

    if (a_length > LONGEST_WORD || b_length > LONGEST_WORD)
        return lg_max(a_length, b_length);
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            uint64_t least = i + j;

            if (i > 0 && j > 0) {
                least = lg_min(cost[i - 1][j], cost[i][j - 1]) + 1;
                least = lg_min(least, cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1])));
            }
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1]))
                least = lg_min(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a_length][b_length];
}

void lg_suggest(struct lg_suggestion *suggestion, const char *candidate)
{
    const size_t length = strlen(suggestion->typed);
    const size_t distance = lg_word_distance(suggestion->typed, candidate);
    const bool is_part = length >= SHORTEST_PART && strcasestr(candidate, suggestion->typed);
    const bool is_near = distance <= (length + 2) / 3 && distance < length;

    if ((is_near || is_part) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

/* Finds the word that a user probably meant. */
#pragma once

#include <stddef.h>

/* Set `typed`, leave the rest zero, and offer each candidate. */
struct lg_suggestion {
    const char *typed;
    const char *best; /* The nearest candidate so far, or nullptr if none was near. */
    size_t distance;
};

void lg_suggest(struct lg_suggestion *suggestion, const char *candidate);

/* Counts the insertions, deletions, replacements and swaps that turn one word into the other.
 * Letter case does not matter, and `_` equals `-`. */
size_t lg_word_distance(const char *a, const char *b);

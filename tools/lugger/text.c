#include "tools/lugger/text.h"

#include <jansson.h>
#include <string.h>

/* The length of the character that starts at `text`, or 0 if Jansson knows none. */
static size_t character_bytes(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    for (size_t bytes = 2; bytes <= strnlen(text, 4); bytes++) {
        json_t *character = json_stringn(text, bytes);

        if (character) {
            json_decref(character);
            return bytes;
        }
    }
    return 0;
}

char *lg_utf8_repair(const char *text)
{
    char *copy = strdup(text);

    for (char *at = copy; at && *at;) {
        size_t bytes = character_bytes(at);

        if (bytes)
            at += bytes;
        else
            *at++ = '?';
    }
    return copy;
}

char *lg_text_disarm(char *text)
{
    char *to = text;

    for (const unsigned char *from = (unsigned char *)text; *from; from++) {
        const bool is_c1 = from[0] == 0xc2 && from[1] >= 0x80 && from[1] <= 0x9f;

        *to++ = (char)(is_c1 || *from < ' ' || *from == 0x7f ? '?' : *from);
        from += is_c1;
    }
    *to = '\0';
    return text;
}

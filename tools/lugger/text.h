/* Text of any origin, such as a path, a symbol or a saved report, made fit to be shown. */
#pragma once

/* A copy of `text`, to be freed, with '?' for each byte that is not part of a UTF-8 character. */
char *lg_utf8_repair(const char *text);

/* Replaces each control character, which a terminal would obey, with '?'. Returns `text`. */
char *lg_text_disarm(char *text);

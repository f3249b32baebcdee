/* Numbers that the engines of a node share out among themselves, with no service and no file. */
#pragma once

/* Takes `number` of `kind` until this process ends. False if another has it. */
bool lg_claim(const char *kind, unsigned number);

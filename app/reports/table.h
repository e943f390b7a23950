/* Rows of text in aligned columns, for a terminal. */
#pragma once

#include "base/buffer.h"

/* Each line of `rows` is a row, with a tab between cells. The first `left_columns` align left, and the rest right. */
void table_print(const char *rows, size_t left_columns, const char *indent);

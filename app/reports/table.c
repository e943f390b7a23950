#include "app/reports/table.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { MAX_COLUMNS = 128 };

void table_print(const char *rows, size_t left_columns, const char *indent)
{
    int widths[MAX_COLUMNS] = {0};
    for (int printing = 0; printing < 2; printing++) {
        size_t column = 0;
        for (const char *cell = rows; *cell;) {
            int length = (int)strcspn(cell, "\t\n");
            bool ends_row = cell[length] != '\t';
            if (printing) {
                int width = column >= left_columns ? widths[column] : ends_row ? 0 : -widths[column];
                printf("%s%*.*s%s", column ? "  " : indent, width, length, cell, ends_row ? "\n" : "");
            } else if (length > widths[column]) {
                widths[column] = length;
            }
            column = ends_row ? 0 : column + (column + 1 < MAX_COLUMNS);
            cell += length + (cell[length] != '\0');
        }
    }
}

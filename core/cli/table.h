/* Aligned columns for people. All text is made printable on its way out. */
#ifndef PR_CLI_TABLE_H
#define PR_CLI_TABLE_H

#include <stdint.h>

#include "base/buffer.h"

enum pr_colour {
    PR_PLAIN,
    PR_BOLD,
    PR_GREEN,
    PR_YELLOW,
    PR_RED,
};

/* Start from { 0 }. */
struct pr_columns {
    struct pr_cell *cells;
    size_t cell_count;
    size_t column_count;
};

/* The headings are separated by tabs. A table without any needs its column_count set instead. */
void pr_columns_head(struct pr_columns *table, const char *format, ...) PR_PRINTF(2, 3);

/* Cells fill the rows from left to right. */
void pr_columns_cell(struct pr_columns *table, enum pr_colour colour, const char *format, ...)
    PR_PRINTF(3, 4);
void pr_columns_text(struct pr_columns *table, const char *text); /* NULL and "" show as "-" */

/* "[####++..xx]": in use, booked, free and unusable. */
void pr_columns_bar(struct pr_columns *table, int64_t used, int64_t booked, int64_t unusable,
                    int64_t total);

/* A new text with its control characters escaped. */
char *pr_vformat_printable(const char *format, va_list args) PR_PRINTF(1, 0);

/* These write to standard output, whose errors main() checks. The table is then empty again. */
void pr_columns_print(struct pr_columns *table);
void pr_print_line(enum pr_colour colour, const char *format, ...) PR_PRINTF(2, 3);
void pr_print_gap(void);

#endif

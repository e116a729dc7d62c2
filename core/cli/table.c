#include "cli/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    GAP = 2,
    BAR = 20,
};

struct pr_cell {
    char *text; /* printable */
    enum pr_colour colour;
};

static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR");

    return !(refusal && *refusal) && !pr_same_text(getenv("TERM"), "dumb") && isatty(STDOUT_FILENO);
}

static void print_cell(const char *text, enum pr_colour colour)
{
    static const int codes[] = { [PR_BOLD] = 1, [PR_GREEN] = 32, [PR_YELLOW] = 33, [PR_RED] = 31 };

    if (colour != PR_PLAIN)
        (void)printf("\033[%dm%s\033[0m", codes[colour], text);
    else
        (void)fputs(text, stdout);
}

char *pr_vformat_printable(const char *format, va_list args)
{
    char *raw = pr_vformat(format, args);
    struct pr_buffer printable = { 0 };

    pr_buffer_put_printable(&printable, raw);
    free(raw);
    return pr_buffer_take(&printable);
}

void pr_columns_cell(struct pr_columns *table, enum pr_colour colour, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    struct pr_cell cell = { pr_vformat_printable(format, args), colour };
    va_end(args);
    PR_APPEND(table->cells, table->cell_count) = cell;
}

void pr_columns_text(struct pr_columns *table, const char *text)
{
    pr_columns_cell(table, PR_PLAIN, "%s", text && *text ? text : "-");
}

void pr_columns_head(struct pr_columns *table, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *headings = pr_vformat(format, args);
    va_end(args);
    for (char *rest = headings; rest;)
        pr_columns_cell(table, PR_BOLD, "%s", strsep(&rest, "\t"));
    table->column_count = table->cell_count;
    free(headings);
}

/* A bar is empty only at zero, and full only at the total. */
static size_t bar_length(double part, double total)
{
    if (part <= 0 || part >= total)
        return part <= 0 ? 0 : BAR;
    /* Rounded by hand, since loading libm for this alone costs 300 KiB of resident memory. */
    size_t length = (size_t)(part / total * BAR * 2 + 1) / 2;

    return PR_MIN(PR_MAX(length, 1), BAR - 1);
}

void pr_columns_bar(struct pr_columns *table, int64_t used, int64_t booked, int64_t unusable,
                    int64_t total)
{
    char bar[BAR + 1] = { 0 };

    memset(bar, 'x', BAR);
    memset(bar, '.', bar_length((double)total - (double)unusable, (double)total));
    memset(bar, '+', bar_length((double)used + (double)booked, (double)total));
    memset(bar, '#', bar_length((double)used, (double)total));
    pr_columns_cell(table, PR_PLAIN, "[%s]", bar);
}

void pr_columns_print(struct pr_columns *table)
{
    size_t columns = table->column_count, *widths = pr_alloc_array(columns, sizeof *widths);
    bool coloured = wants_colour();

    for (size_t i = 0; i < table->cell_count; i++)
        widths[i % columns] = PR_MAX(widths[i % columns], pr_utf8_length(table->cells[i].text));
    for (size_t i = 0; i < table->cell_count; i++) {
        struct pr_cell *cell = &table->cells[i];

        print_cell(cell->text, coloured ? cell->colour : PR_PLAIN);
        if ((i + 1) % columns == 0)
            pr_print_gap();
        else
            (void)printf("%*s", (int)(widths[i % columns] - pr_utf8_length(cell->text) + GAP), "");
        free(cell->text);
    }
    free(widths);
    free(table->cells);
    *table = (struct pr_columns){ 0 };
}

void pr_print_line(enum pr_colour colour, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = pr_vformat_printable(format, args);
    va_end(args);
    print_cell(text, wants_colour() ? colour : PR_PLAIN);
    pr_print_gap();
    free(text);
}

void pr_print_gap(void)
{
    (void)putchar('\n');
}

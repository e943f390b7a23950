#include "collector/traces/perf/script_line.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "collector/traces/symbol_table.h"

static const char digits[] = "0123456789", hex_digits[] = "0123456789abcdef";

static char *skip_blanks(char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

static char *next_word(char *at)
{
    return skip_blanks(at + strcspn(at, " "));
}

static char *trim_end(const char *start, char *end)
{
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return end;
}

static bool take(char **at, const char *words)
{
    size_t length = strlen(words);
    if (strncmp(*at, words, length) != 0 || (*at)[length] != ' ')
        return false;
    *at = skip_blanks(*at + length);
    return true;
}

/* "SECONDS.FRACTION", followed by `ending`. */
static bool read_time(const char *at, char ending, struct script_line *line)
{
    size_t whole = strspn(at, digits), decimals = whole && at[whole] == '.' ? strspn(at + whole + 1, digits) : 0;
    if (!decimals || decimals > 9 || whole > 10 || at[whole + 1 + decimals] != ending)
        return false;
    int64_t seconds = strtoll(at, NULL, 10), fraction = strtoll(at + whole + 1, NULL, 10);
    if (seconds >= TIME_LIMIT / NS_PER_S)
        return false;
    for (size_t i = decimals; i < 9; i++)
        fraction *= 10;
    line->time_ns = seconds * NS_PER_S + fraction;
    line->time_decimals = (int)decimals;
    return true;
}

/* "[NAME] [PID/]TID [[CPU]] TIME:". Returns what follows, or NULL. */
static char *read_head(char *text, struct script_line *line)
{
    char *at = text, *ids = NULL;
    for (; *at && !read_time(at, ':', line); at = next_word(at))
        if (at[strspn(at, "0123456789/-")] == ' ')
            ids = at;
    if (!*at)
        return NULL;
    if (ids) {
        char *end;
        line->pid = line->tid = strtoul(ids, &end, 10);
        if (*end == '/')
            line->tid = strtoul(end + 1, NULL, 10);
        line->thread_name = trim_end(text, ids) > text ? text : NULL;
    }
    return next_word(at);
}

static bool read_flags(char **at, struct script_line *line)
{
    static const struct {
        const char *words;
        enum branch_kind kind;
    } flags[] = {
        {"jcc", BRANCH_JUMP},     {"jmp", BRANCH_JUMP},         {"call", BRANCH_CALL},    {"return", BRANCH_RETURN},
        {"syscall", BRANCH_CALL}, {"sysret", BRANCH_RETURN},    {"int", BRANCH_CALL},     {"iret", BRANCH_RETURN},
        {"async", BRANCH_JUMP},   {"hw int", BRANCH_INTERRUPT}, {"tx abrt", BRANCH_JUMP}, {"vmentry", BRANCH_JUMP},
        {"vmexit", BRANCH_JUMP},
    };
    line->starts_trace = take(at, "tr strt");
    line->ends_trace = take(at, "tr end");
    /* Whatever else ends the trace goes into the kernel. */
    bool is_call = strncmp(*at, "call ", 5) == 0, is_known = line->starts_trace || line->ends_trace;
    for (size_t i = 0; i < COUNT_OF(flags) && !line->branch; i++)
        if (take(at, flags[i].words))
            line->branch = flags[i].kind;
    is_known |= line->branch != BRANCH_NONE;
    if (line->ends_trace && !is_call)
        line->branch = BRANCH_NONE;
    if (**at == '(') /* such as (x), in a transaction */
        *at = next_word(*at);
    return is_known;
}

/* The name of the file comes last, in brackets, and may hold brackets itself. */
static char *cut_file_name(char *start, char *end)
{
    int depth = 0;
    for (char *at = end - 1; end > start && end[-1] == ')' && at >= start; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return at == start || at[-1] == ' ' ? trim_end(start, at) : end;
    }
    return end;
}

/* "ADDRESS [NAME[+0xOFFSET]] [(FILE)]" */
static bool read_end(char *at, struct branch_end *place)
{
    size_t length = strspn(at, hex_digits);
    if (!length || length > 16 || (at[length] && !isspace((unsigned char)at[length])))
        return false;
    place->address = strtoull(at, NULL, 16);
    char *name = skip_blanks(at + length);
    char *end = cut_file_name(name, trim_end(name, name + strlen(name))), *plus = strrchr(name, '+');
    if (plus && strncmp(plus, "+0x", 3) == 0) {
        place->is_entry = strcmp(plus, "+0x0") == 0;
        place->is_inside = !place->is_entry;
        end = plus;
    }
    length = length_without_cold(name, end - name);
    place->is_entry &= name + length == end;
    name[length] = '\0';
    place->name = length && strcmp(name, "[unknown]") != 0 ? name : NULL;
    return true;
}

/* A period is a number too, so it shows only by the name of the event after it. */
static char *skip_event(char *at)
{
    char *event = at[strspn(at, digits)] == ' ' ? next_word(at) : at;
    size_t length = strcspn(event, " ");
    if (length && event[length - 1] == ':')
        return strncmp(event, "branches", 8) == 0 ? next_word(event) : NULL;
    return event;
}

static enum line_kind read_error(const char *text, struct script_line *line)
{
    const char *tid = strstr(text, " tid ");
    line->tid = tid ? strtoul(tid + 5, NULL, 10) : UINT32_MAX;
    return strstr(text, "Overflow packet") || strstr(text, "Lost trace data") ? LINE_OVERFLOW : LINE_ERROR;
}

static enum line_kind read_line(char *at, struct script_line *line)
{
    if (!*at || *at == '#' || *at == '\n')
        return LINE_COMMENT;
    if (take(&at, "instruction trace error"))
        return read_error(at, line);
    char *arrow = strstr(at, " => ");
    if (!arrow)
        return LINE_UNKNOWN;
    arrow[1] = '\0';
    arrow[4 + strcspn(arrow + 4, "\t")] = '\0';
    at = read_head(at, line);
    at = at ? skip_event(at) : NULL;
    if (!at)
        return LINE_UNKNOWN;
    if (!read_flags(&at, line))
        return LINE_BRANCH_WITHOUT_FLAGS;
    return read_end(at, &line->from) && read_end(skip_blanks(arrow + 4), &line->to) ? LINE_BRANCH : LINE_UNKNOWN;
}

struct script_line script_line_parse(char *text)
{
    struct script_line line = {0};
    line.kind = read_line(skip_blanks(text), &line);
    return line;
}

#include "app/doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static const char *const grade_names[] = {"ok", "warning", "fault"};

static __attribute__((format(printf, 1, 0))) char *printable(const char *format, va_list arguments)
{
    char text[2048];
    struct buffer safe = {0};
    vsnprintf(text, sizeof text, format, arguments);
    text_append_printable(&safe, text, strlen(text));
    char *copy = must_strdup(buffer_text(&safe));
    buffer_free(&safe);
    return copy;
}

void checkup_note(struct checkup *checkup, enum grade grade, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = printable(format, arguments);
    va_end(arguments);
    *ARRAY_PUSH(checkup->findings) = (struct checkup_finding){checkup->check, grade, text};
}

void checkup_advise(struct checkup *checkup, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    checkup->findings.items[checkup->findings.count - 1].remedy = printable(format, arguments);
    va_end(arguments);
}

size_t checkup_count(const struct checkup *checkup, enum grade grade)
{
    size_t count = 0;
    for (size_t i = 0; i < checkup->findings.count; i++)
        count += checkup->findings.items[i].grade == grade;
    return count;
}

void checkup_print(const struct checkup *checkup)
{
    for (size_t i = 0; i < checkup->findings.count; i++) {
        const struct checkup_finding *finding = &checkup->findings.items[i];
        printf("%-8s %-11s %s\n", grade_names[finding->grade], finding->check, finding->text);
        if (finding->remedy)
            printf("%20s To mend: %s\n", "", finding->remedy);
    }
    size_t faults = checkup_count(checkup, GRADE_FAULT), warnings = checkup_count(checkup, GRADE_WARNING);
    printf("\n%zu fault%s, %zu warning%s\n", faults, faults == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
}

void checkup_add_json(const struct checkup *checkup, cJSON *report)
{
    json_add_count(report, "faults", checkup_count(checkup, GRADE_FAULT));
    json_add_count(report, "warnings", checkup_count(checkup, GRADE_WARNING));
    cJSON *list = cJSON_AddArrayToObject(report, "findings");
    for (size_t i = 0; i < checkup->findings.count; i++) {
        const struct checkup_finding *finding = &checkup->findings.items[i];
        cJSON *item = json_add_object(list, NULL);
        json_add_text(item, "check", finding->check);
        json_add_text(item, "status", grade_names[finding->grade]);
        json_add_text(item, "text", finding->text);
        json_add_text(item, "remedy", finding->remedy);
    }
}

void checkup_free(struct checkup *checkup)
{
    for (size_t i = 0; i < checkup->findings.count; i++) {
        free(checkup->findings.items[i].text);
        free(checkup->findings.items[i].remedy);
    }
    free(checkup->findings.items);
}

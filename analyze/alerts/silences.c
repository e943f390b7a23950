#include "analyze/alerts/silences.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analyze/alerts/alert.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"

#define LONGEST_NS (366 * 86400 * NS_PER_S)

enum { FILE_VERSION = 1, MAX_FILE_BYTES = 4 << 20, ID_BYTES = 17, COMMENT_BYTES = 1024 };

struct silence {
    char id[ID_BYTES], name[NAME_BYTES], subject[SUBJECT_BYTES], author[NAME_BYTES], comment[COMMENT_BYTES];
    int64_t starts_ns, ends_ns;
    bool saved;
};

struct silences {
    char *folder;
    pthread_mutex_t change_lock; /* held from a change until it is on the disk; taken before `lock` */
    pthread_mutex_t lock;
    size_t count;
    struct silence items[MAX_SILENCES];
};

/* An absent key and null both leave `out` as it is. */
static int read_text(const cJSON *json, const char *key, char *out, size_t size, struct error *err)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(json, key);
    if (!item || cJSON_IsNull(item))
        return 0;
    if (!cJSON_IsString(item) || strlen(item->valuestring) >= size)
        return error_set(err, "%s: must be text of at most %zu bytes", key, size - 1);
    alert_copy_text(out, size, item->valuestring);
    return 0;
}

static int read_instant(const cJSON *json, const char *key, int64_t *time_ns, struct error *err)
{
    char text[DECIMAL_BYTES + 1] = "";
    if (read_text(json, key, text, sizeof text, err) ||
        (text[0] && (!parse_integer(text, time_ns) || *time_ns < 0 || *time_ns >= TIME_LIMIT)))
        return error_set(err, "%s: must be UTC nanoseconds since 1970, as a string", key);
    return 0;
}

static int read_silence(const cJSON *json, struct silence *silence, struct error *err)
{
    if (read_text(json, "name", silence->name, NAME_BYTES, err) ||
        read_text(json, "subject", silence->subject, SUBJECT_BYTES, err) ||
        read_text(json, "comment", silence->comment, COMMENT_BYTES, err) ||
        read_instant(json, "starts_ns", &silence->starts_ns, err) ||
        read_instant(json, "ends_ns", &silence->ends_ns, err))
        return -1;
    return silence->name[0] ? 0 : error_set(err, "name: is required: an alert's name, or * for all");
}

static int check_request_keys(const cJSON *request, struct error *err)
{
    static const char *const keys[] = {"name", "subject", "starts_ns", "ends_ns", "duration", "comment"};
    if (!cJSON_IsObject(request))
        return error_set(err, "a silence must be a JSON object");
    for (const cJSON *item = request->child; item; item = item->next) {
        size_t i = 0;
        while (i < COUNT_OF(keys) && strcmp(keys[i], item->string) != 0)
            i++;
        if (i == COUNT_OF(keys))
            return error_set(err, "%.80s: unknown key; allowed: name, subject, starts_ns, ends_ns, duration, comment",
                             item->string);
    }
    return 0;
}

static int read_request(const cJSON *request, int64_t now_ns, struct silence *silence, struct error *err)
{
    char duration[32] = "";
    int64_t duration_ns = 0;
    *silence = (struct silence){.starts_ns = now_ns, .ends_ns = TIME_NONE};
    if (check_request_keys(request, err) || read_silence(request, silence, err) ||
        read_text(request, "duration", duration, sizeof duration, err))
        return -1;
    if ((silence->ends_ns == TIME_NONE) == !duration[0])
        return error_set(err, "a silence needs either ends_ns or duration");
    if (duration[0] && (!parse_duration(duration, &duration_ns) || duration_ns <= 0 || duration_ns > LONGEST_NS))
        return error_set(err, "duration: must be a duration of up to 366d with a unit, such as 2h");
    if (duration[0])
        silence->ends_ns = min_ns(silence->starts_ns + duration_ns, TIME_LIMIT - 1);
    if (silence->ends_ns <= max_ns(silence->starts_ns, now_ns) || silence->ends_ns - silence->starts_ns > LONGEST_NS)
        return error_set(err, "a silence must end in the future, after its start and within 366d of it");
    return 0;
}

static cJSON *silence_to_json(const struct silence *silence)
{
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "id", silence->id);
    json_add_text(json, "name", silence->name);
    alert_add_text(json, "subject", silence->subject);
    json_add_instant(json, "starts_ns", silence->starts_ns);
    json_add_instant(json, "ends_ns", silence->ends_ns);
    alert_add_text(json, "author", silence->author);
    json_add_text(json, "comment", silence->comment);
    return json;
}

static cJSON *silence_to_answer(const struct silence *silence)
{
    cJSON *json = silence_to_json(silence);
    cJSON_AddBoolToObject(json, "saved", silence->saved);
    return json;
}

static int read_document(struct silences *silences, const cJSON *document, struct error *err)
{
    const cJSON *version = cJSON_GetObjectItemCaseSensitive(document, "version");
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(document, "silences");
    if (cJSON_IsNumber(version) && version->valueint > FILE_VERSION)
        return error_set(err, "has version %d, from a newer hopstitch", version->valueint);
    if (!cJSON_IsNumber(version) || !cJSON_IsArray(list) || cJSON_GetArraySize(list) > MAX_SILENCES)
        return error_set(err, "is not a file of silences; mend or delete it");
    for (const cJSON *item = list->child; item; item = item->next) {
        struct silence *silence = &silences->items[silences->count++];
        silence->saved = true;
        if (read_silence(item, silence, err) || read_text(item, "id", silence->id, ID_BYTES, err) ||
            read_text(item, "author", silence->author, NAME_BYTES, err))
            return -1;
    }
    return 0;
}

static int load(struct silences *silences, const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : error_set(err, "%s: %m", path);
    char *text = must_calloc(MAX_FILE_BYTES + 1, 1);
    bool read = fread(text, 1, MAX_FILE_BYTES, file) > 0;
    fclose(file);
    cJSON *document = read ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
    int result = read_document(silences, document, err) ? error_prefix(err, "%s", path) : 0;
    cJSON_Delete(document);
    free(text);
    return result;
}

struct silences *silences_open(const char *folder, struct error *err)
{
    struct silences *silences = must_calloc(1, sizeof *silences);
    pthread_mutex_init(&silences->change_lock, NULL);
    pthread_mutex_init(&silences->lock, NULL);
    if (!folder)
        return silences;
    silences->folder = must_strdup(folder);
    struct buffer path = {0};
    buffer_printf(&path, "%s/silences.json", folder);
    int result = load(silences, buffer_text(&path), err);
    buffer_free(&path);
    if (result == 0)
        return silences;
    silences_free(silences);
    return NULL;
}

void silences_free(struct silences *silences)
{
    if (!silences)
        return;
    pthread_mutex_destroy(&silences->change_lock);
    pthread_mutex_destroy(&silences->lock);
    free(silences->folder);
    free(silences);
}

/* With change_lock held, which keeps the table still. */
static void save(struct silences *silences)
{
    if (!silences->folder)
        return;
    cJSON *document = cJSON_CreateObject();
    json_add_integer(document, "version", FILE_VERSION);
    cJSON *list = cJSON_AddArrayToObject(document, "silences");
    for (size_t i = 0; i < silences->count; i++)
        cJSON_AddItemToArray(list, silence_to_json(&silences->items[i]));
    char *text = cJSON_Print(document);
    int folder = open(silences->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool saved = text && folder >= 0 && file_replace(folder, "silences.json", text, strlen(text)) == 0;
    if (!saved)
        log_warning("%s/silences.json: %m; this change to the silences will not survive a restart", silences->folder);
    if (folder >= 0)
        close(folder);
    free(text);
    cJSON_Delete(document);
    pthread_mutex_lock(&silences->lock);
    for (size_t i = 0; i < silences->count; i++)
        silences->items[i].saved |= saved;
    pthread_mutex_unlock(&silences->lock);
}

/* Removes those that ended by `now_ns` or have this ID, and returns how many. */
static size_t remove_where(struct silences *silences, int64_t now_ns, const char *id)
{
    pthread_mutex_lock(&silences->lock);
    size_t before = silences->count;
    silences->count = 0;
    for (size_t i = 0; i < before; i++)
        if (silences->items[i].ends_ns > now_ns && !(id && strcmp(silences->items[i].id, id) == 0))
            memmove(&silences->items[silences->count++], &silences->items[i], sizeof(struct silence));
    pthread_mutex_unlock(&silences->lock);
    return before - silences->count;
}

cJSON *silences_add(struct silences *silences, const cJSON *request, const char *author, int64_t now_ns,
                    struct error *err)
{
    struct silence silence;
    if (read_request(request, now_ns, &silence, err))
        return NULL;
    uint8_t random[ID_BYTES / 2];
    arc4random_buf(random, sizeof random);
    sodium_bin2hex(silence.id, ID_BYTES, random, sizeof random);
    alert_copy_text(silence.author, NAME_BYTES, author ? author : "");

    cJSON *answer = NULL;
    pthread_mutex_lock(&silences->change_lock);
    remove_where(silences, now_ns, NULL);
    if (silences->count < MAX_SILENCES) {
        pthread_mutex_lock(&silences->lock);
        silences->items[silences->count++] = silence;
        pthread_mutex_unlock(&silences->lock);
        save(silences);
        answer = silence_to_answer(&silences->items[silences->count - 1]);
    } else {
        error_set(err, "there are already %d silences; end one first", MAX_SILENCES);
    }
    pthread_mutex_unlock(&silences->change_lock);
    return answer;
}

bool silences_remove(struct silences *silences, const char *id)
{
    pthread_mutex_lock(&silences->change_lock);
    bool found = remove_where(silences, TIME_NONE, id) > 0;
    if (found)
        save(silences);
    pthread_mutex_unlock(&silences->change_lock);
    return found;
}

cJSON *silences_to_json(struct silences *silences, int64_t now_ns)
{
    cJSON *list = cJSON_CreateArray();
    pthread_mutex_lock(&silences->lock);
    for (size_t i = 0; i < silences->count; i++)
        if (silences->items[i].ends_ns > now_ns)
            cJSON_AddItemToArray(list, silence_to_answer(&silences->items[i]));
    pthread_mutex_unlock(&silences->lock);
    return list;
}

static bool covers(const struct silence *silence, const char *name, const char *subject, int64_t now_ns)
{
    return now_ns >= silence->starts_ns && now_ns < silence->ends_ns &&
           (strcmp(silence->name, "*") == 0 || strcmp(silence->name, name) == 0) &&
           (!silence->subject[0] || strcmp(silence->subject, subject) == 0);
}

bool silences_cover(struct silences *silences, const char *name, const char *subject, int64_t now_ns)
{
    bool covered = false;
    pthread_mutex_lock(&silences->lock);
    for (size_t i = 0; i < silences->count && !covered; i++)
        covered = covers(&silences->items[i], name, subject, now_ns);
    pthread_mutex_unlock(&silences->lock);
    return covered;
}

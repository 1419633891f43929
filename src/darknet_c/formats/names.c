#include "formats/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "formats/cfg.h"
#include "formats/text.h"

static bool is_utf8(const char *text)
{
    while (*text)
        if (dn_next_character(&text) < 0)
            return false;
    return true;
}

static void settle_blank_lines(dn_names *names, int expected)
{
    while (names->count && !*names->items[names->count - 1])
        names->count--;
    int filled = 0;
    for (int i = 0; i < names->count; i++)
        filled += *names->items[i] != '\0';
    if (filled != expected)
        return;
    for (int from = 0, to = 0; from < names->count; from++)
        if (*names->items[from])
            names->items[to++] = names->items[from];
    names->count = filled;
}

dn_status dn_names_parse(const char *text, const char *path, int expected, dn_names *names,
                         dn_error *err)
{
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += *at == '\n' || *at == '\r';
    /* One allocation: the pointers, then the text that they point into. */
    *names = (dn_names){.items = malloc(most * sizeof(char *) + strlen(text) + 1)};
    if (!names->items)
        return dn_fail_memory(err, path);
    dn_lines lines = {.rest = strcpy((char *)(names->items + most), text)};
    for (char *line; (line = dn_next_line(&lines));) {
        if (!is_utf8(line)) {
            dn_names_free(names);
            return dn_fail(err, DN_ERROR_DATA, "%s:%d: this name is not UTF-8; save the file as UTF-8",
                           path, lines.number);
        }
        names->items[names->count++] = line;
    }
    settle_blank_lines(names, expected);
    return DN_OK;
}

dn_status dn_names_read(const char *path, int expected, dn_names *names, dn_error *err)
{
    *names = (dn_names){0};
    dn_pool pool = {0};
    char *text;
    dn_status status = dn_text_read(path, &pool, DN_ERROR_DATA, &text, err);
    if (status == DN_OK)
        status = dn_names_parse(text, path, expected, names, err);
    dn_pool_free(&pool);
    return status;
}

static dn_status read_exactly(const char *path, int classes, bool first_may_do, dn_names *names,
                              dn_error *err)
{
    DN_TRY(dn_names_read(path, classes, names, err));
    if (names->count == classes || (first_may_do && names->count > classes)) {
        names->count = classes;
        return DN_OK;
    }
    const int count = names->count;
    dn_names_free(names);
    return dn_fail(err, DN_ERROR_DATA,
                   "%s has %d names, but the network has %d classes; it needs one line for each", path,
                   count, classes);
}

static dn_status follow_data_file(const dn_cfg *data, int classes, bool first_may_do, dn_names *names,
                                  dn_error *err)
{
    const dn_section *keys = &data->sections[0];
    const char *key = dn_key_find(keys, "names") ? "names" : "labels";
    const char *named = dn_key_text(keys, key, NULL);
    first_may_do &= dn_key_int(keys, "classes", 0, 0, INT32_MAX) == classes;
    DN_TRY(dn_cfg_status(data, err));
    if (!named)
        return DN_OK;
    char path[PATH_MAX];
    if (dn_find_file(named, data->path, path, err) != DN_OK)
        return dn_error_prefix(err, "%s:%d: ", data->path, dn_key_line(keys, key));
    return read_exactly(path, classes, first_may_do, names, err);
}

dn_status dn_names_load_data(const char *path, int classes, bool first_may_do, dn_names *names,
                             dn_error *err)
{
    *names = (dn_names){0};
    dn_cfg data;
    dn_status status = dn_cfg_read(&data, path, NULL, DN_ERROR_DATA, err);
    if (status == DN_OK)
        status = follow_data_file(&data, classes, first_may_do, names, err);
    dn_cfg_free(&data);
    return status;
}

dn_status dn_names_load(const char *path, int classes, bool first_may_do, dn_names *names,
                        dn_error *err)
{
    if (dn_has_suffix(path, ".data") || dn_has_suffix(path, ".dataset"))
        return dn_names_load_data(path, classes, first_may_do, names, err);
    return read_exactly(path, classes, false, names, err);
}

void dn_names_free(dn_names *names)
{
    free(names->items);
    *names = (dn_names){0};
}

const char *dn_class_name(const dn_names *names, int class_id, char spare[16])
{
    if (class_id < names->count)
        return names->items[class_id];
    snprintf(spare, 16, "%d", class_id);
    return spare;
}

#include "base/file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static dn_status read_stream(FILE *file, const char *path, size_t limit, dn_status too_large,
                             char **bytes, size_t *size, dn_error *err)
{
    struct stat info;
    const size_t expected = fstat(fileno(file), &info) == 0 ? (size_t)info.st_size : 0;
    /* A pipe reports no size, so keep reading until a read comes up short. */
    for (size_t capacity = expected + 4096; expected <= limit && *size <= limit; capacity *= 2) {
        char *grown = realloc(*bytes, capacity + 1);
        if (!grown)
            return dn_fail_memory(err, path);
        *bytes = grown;
        *size += fread(grown + *size, 1, capacity - *size, file);
        grown[*size] = '\0';
        if (ferror(file))
            return dn_fail_errno(err, errno, "cannot read %s", path);
        if (*size < capacity && *size <= limit)
            return DN_OK;
    }
    return dn_fail(err, too_large, "%s: the file exceeds the limit of %zu MiB for its kind", path,
                   limit >> 20);
}

dn_status dn_read_file(const char *path, size_t limit, dn_status too_large, char **bytes,
                       size_t *size, dn_error *err)
{
    *bytes = NULL;
    *size = 0;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return dn_fail_errno(err, errno, "cannot open %s", path);
    const dn_status status = read_stream(file, path, limit, too_large, bytes, size, err);
    fclose(file);
    if (status != DN_OK) {
        free(*bytes);
        *bytes = NULL;
    }
    return status;
}

dn_status dn_new_file_open(dn_new_file *file, const char *path, dn_error *err)
{
    static atomic_uint serial;
    if (strlen(path) >= PATH_MAX)
        return dn_fail_errno(err, ENAMETOOLONG, "cannot write %.200s", path);
    if (!realpath(path, file->path)) /* write through a symbolic link */
        strcpy(file->path, path);

    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        file->temporary[0] = '\0';
        file->stream = fopen(path, "wbe");
    } else {
        snprintf(file->temporary, sizeof file->temporary, "%s.%ld-%u.part", file->path,
                 (long)getpid(), atomic_fetch_add(&serial, 1));
        file->stream = fopen(file->temporary, "wbxe");
        if (file->stream && exists)
            fchmod(fileno(file->stream), old.st_mode & 0777);
    }
    return file->stream ? DN_OK : dn_fail_errno(err, errno, "cannot write %s", path);
}

dn_status dn_new_file_commit(dn_new_file *file, dn_error *err)
{
    const bool replaces = file->temporary[0];
    int code = 0;
    if (fflush(file->stream) || ferror(file->stream) || (replaces && fsync(fileno(file->stream))))
        code = errno ? errno : EIO;
    if (fclose(file->stream) && !code)
        code = errno;
    if (replaces && !code && rename(file->temporary, file->path))
        code = errno;
    if (replaces && code)
        unlink(file->temporary);
    return code ? dn_fail_errno(err, code, "cannot write %s", file->path) : DN_OK;
}

void dn_new_file_discard(dn_new_file *file)
{
    fclose(file->stream);
    if (file->temporary[0])
        unlink(file->temporary);
}

dn_status dn_write_file(const char *path, const void *bytes, size_t size, dn_error *err)
{
    dn_new_file file;
    DN_TRY(dn_new_file_open(&file, path, err));
    fwrite(bytes, 1, size, file.stream);
    return dn_new_file_commit(&file, err);
}

dn_status dn_make_folder(const char *path, dn_error *err)
{
    char part[PATH_MAX + 2];
    snprintf(part, sizeof part, "%s/", path);
    for (char *slash = part; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(part, 0777) && errno != EEXIST)
            return dn_fail_errno(err, errno, "cannot create the folder %s", part);
        *slash = '/';
    }
    return access(part, W_OK) == 0
               ? DN_OK
               : dn_fail_errno(err, errno, "cannot write to the folder %s", path);
}

dn_status dn_find_file(const char *path, const char *referrer, char found[PATH_MAX], dn_error *err)
{
    snprintf(found, PATH_MAX, "%s", path);
    if (access(found, F_OK) == 0)
        return DN_OK;
    const char *slash = strrchr(referrer, '/');
    if (path[0] == '/' || !slash)
        return dn_fail_errno(err, errno, "cannot find %s", path);
    snprintf(found, PATH_MAX, "%.*s/%s", (int)(slash - referrer), referrer, path);
    if (access(found, F_OK) == 0)
        return DN_OK;
    return dn_fail_errno(err, errno, "cannot find %s, nor %s", path, found);
}

bool dn_has_suffix(const char *path, const char *suffix)
{
    const size_t length = strlen(path), tail = strlen(suffix);
    return length >= tail && strcasecmp(path + length - tail, suffix) == 0;
}

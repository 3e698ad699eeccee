// A file is a header and an archived outcome. Its modification time says when it was last used.
#include "daemon/compile/disk_cache.h"

#include "base/allocate.h"
#include "daemon/compile/archive.h"
#include "daemon/compile/files.h"
#include "daemon/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".image"

struct file_header {
    char format[16];
    struct digest checksum; // of the key and the rest of the file
};

struct cached_file {
    char name[sizeof(((struct dirent *)NULL)->d_name)];
    uint64_t size;
    struct timespec used;
};

static struct file_header header_for(const struct digest *key, const struct buffer *file)
{
    const size_t start = sizeof(struct file_header);
    return (struct file_header){
        .format = "grd image 1\n",
        .checksum = digest_of(key, file->data + start, file->size - start),
    };
}

static char *path_for(const struct disk_cache *cache, const struct digest *key)
{
    char name[2 * sizeof(key->bytes) + 1] = {0};
    for (size_t index = 0; index < sizeof(key->bytes); index++) {
        name[2 * index] = "0123456789abcdef"[key->bytes[index] / 16];
        name[2 * index + 1] = "0123456789abcdef"[key->bytes[index] % 16];
    }
    return allocate_format("%s/%s" SUFFIX, cache->folder, name);
}

static struct image *file_decode(const struct digest *key, const struct buffer *file)
{
    if (file->size < sizeof(struct file_header)) {
        return NULL;
    }
    struct file_header header = header_for(key, file);
    struct build_outcome outcome = {0};
    if (memcmp(file->data, &header, sizeof(header)) == 0) {
        archive_read_outcome(file->data + sizeof(header), file->size - sizeof(header), &outcome);
    }
    free(outcome.log);
    return outcome.image;
}

struct image *disk_cache_load(const struct disk_cache *cache, const struct digest *key)
{
    if (!*cache->folder) {
        return NULL;
    }
    char *path = path_for(cache, key);
    struct buffer file = {0};
    struct image *image = NULL;
    if (buffer_append_file(&file, path)) {
        image = file_decode(key, &file);
        if (image) {
            utimensat(AT_FDCWD, path, NULL, 0);
        } else {
            log_warning(LOG_COMPILE, "%s is damaged; building the module again", path);
        }
    }
    buffer_fini(&file);
    free(path);
    return image;
}

// Temporary files count too, so that those left by a crash go in time. Nothing else is touched.
static bool name_is_ours(const char *name)
{
    size_t length = strspn(name, "0123456789abcdef");
    return length == 2 * sizeof(struct digest) &&
           strncmp(name + length, SUFFIX, strlen(SUFFIX)) == 0;
}

static int compare_use(const void *left, const void *right)
{
    const struct timespec *a = &((const struct cached_file *)left)->used;
    const struct timespec *b = &((const struct cached_file *)right)->used;
    if (a->tv_sec != b->tv_sec) {
        return a->tv_sec < b->tv_sec ? -1 : 1;
    }
    return (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

static void disk_cache_trim(const struct disk_cache *cache)
{
    DIR *folder = opendir(cache->folder);
    if (!folder) {
        return;
    }
    struct buffer list = {0};
    uint64_t total_bytes = 0;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        struct stat status;
        if (name_is_ours(entry->d_name) && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0) {
            struct cached_file file = {.size = (uint64_t)status.st_size, .used = status.st_mtim};
            memcpy(file.name, entry->d_name, strlen(entry->d_name));
            buffer_append(&list, &file, sizeof(file));
            total_bytes += file.size;
        }
    }
    struct cached_file *files = (void *)list.data;
    size_t count = list.size / sizeof(*files);
    if (files && total_bytes > cache->max_bytes) {
        qsort(files, count, sizeof(*files), compare_use);
        for (size_t index = 0; index < count && total_bytes > cache->max_bytes; index++) {
            unlinkat(dirfd(folder), files[index].name, 0);
            total_bytes -= files[index].size;
        }
    }
    buffer_fini(&list);
    closedir(folder);
}

void disk_cache_store(const struct disk_cache *cache, const struct digest *key, struct image *image)
{
    if (!*cache->folder) {
        return;
    }
    struct buffer file = {0};
    buffer_extend(&file, sizeof(struct file_header));
    archive_write_outcome(&file, &(struct build_outcome){.image = image});
    if (!file.failed && file.size <= cache->max_bytes) {
        struct file_header header = header_for(key, &file);
        memcpy(file.data, &header, sizeof(header));
        char *path = path_for(cache, key);
        if (!file_write(path, file.data, file.size)) {
            log_warning(LOG_COMPILE, "cannot write to cache_dir %s: %s", cache->folder,
                        strerror(errno));
        }
        free(path);
        disk_cache_trim(cache);
    }
    buffer_fini(&file);
}

#include "sdk/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    ALIGNMENT = 4096,
    TEXTS_OFFSET = ALIGNMENT,
    CHUNKS_OFFSET = TEXTS_OFFSET + SDK_TEXT_AREA_BYTES
};

_Static_assert(sizeof(sdk_header) <= TEXTS_OFFSET, "the header has one page");
_Static_assert(sizeof(sdk_chunk) == SDK_CHUNK_BYTES && sizeof(sdk_cell) == 128, "the format");

static uint32_t lanes_for(uint32_t chunk_count)
{
    if (chunk_count < SDK_MIN_LANES) {
        return SDK_MIN_LANES;
    }
    return chunk_count < SDK_MAX_LANES ? chunk_count : SDK_MAX_LANES;
}

static size_t cell_offset(uint32_t chunk_count, uint32_t cell)
{
    size_t end =
        CHUNKS_OFFSET + chunk_count * (sizeof(sdk_chunk) + sizeof(sdk_mark) + sizeof(uint32_t));
    return (end + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT + cell * sizeof(sdk_cell);
}

size_t tmk_sdk_buffer_size(uint32_t chunk_count)
{
    return cell_offset(chunk_count, sdk_first_cell(lanes_for(chunk_count)));
}

sdk_buffer tmk_sdk_buffer_at(void *memory, uint32_t chunk_count)
{
    char *base = memory;
    sdk_buffer buffer = {.header = memory,
                         .texts = base + TEXTS_OFFSET,
                         .chunks = (sdk_chunk *)(base + CHUNKS_OFFSET),
                         .cells = (sdk_cell *)(base + cell_offset(chunk_count, 0)),
                         .chunk_count = chunk_count,
                         .lane_count = lanes_for(chunk_count),
                         .size = tmk_sdk_buffer_size(chunk_count)};
    buffer.marks = (sdk_mark *)(buffer.chunks + chunk_count);
    buffer.queue = (uint32_t *)(buffer.marks + chunk_count);
    return buffer;
}

/* Takes the page faults now, where a lack of memory is an error and not SIGBUS. Kernels before 5.14
 * do not know the advice, and fault later. */
static bool populate(void *start, size_t size)
{
    size_t lead = (uintptr_t)start % (size_t)getpagesize();
    return madvise((char *)start - lead, lead + size, MADV_POPULATE_WRITE) == 0 || errno == EINVAL;
}

static int create_file(size_t size, size_t reserved)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        return -EFBIG; /* Going past it would raise SIGXFSZ. */
    }
    int file = memfd_create("telemark", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0) {
        return -errno;
    }
    if (ftruncate(file, (off_t)size) != 0 ||
        TEMP_FAILURE_RETRY(fallocate(file, 0, 0, (off_t)reserved)) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        int failure = -errno;
        close(file);
        return failure;
    }
    return file;
}

static void format(const sdk_buffer *buffer, const sdk_origin *origin)
{
    buffer->header->identity = (sdk_identity){
        .version = SDK_BUFFER_VERSION, .chunk_count = buffer->chunk_count, .origin = *origin};
    memcpy(buffer->header->identity.magic, SDK_BUFFER_MAGIC, 8);
    for (uint32_t i = 0; i < buffer->chunk_count; i++) {
        buffer->marks[i].ticket = i;
        buffer->queue[i] = i;
    }
    buffer->header->tail = buffer->chunk_count;
}

int tmk_sdk_buffer_create(sdk_buffer *buffer, uint32_t chunk_count, const sdk_origin *origin,
                          int *descriptor)
{
    size_t size = tmk_sdk_buffer_size(chunk_count);
    int file = -1;
    if (descriptor != NULL) {
        file = create_file(size, cell_offset(chunk_count, sdk_first_cell(0)));
        if (file < 0) {
            return file;
        }
    }
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
    if (memory == MAP_FAILED) {
        int failure = -errno;
        if (file >= 0) {
            close(file);
        }
        return failure;
    }
    *buffer = tmk_sdk_buffer_at(memory, chunk_count);
    (void)populate(buffer->chunks, chunk_count * sizeof(sdk_chunk)); /* Only for speed. */
    format(buffer, origin);
    if (descriptor != NULL) {
        *descriptor = file;
    }
    return 0;
}

const char *tmk_sdk_buffer_map(sdk_buffer *buffer, int descriptor)
{
    /* The seals come first: asking anything else of a file on FUSE or NFS could block. Huge pages
     * are refused because a hole punched in them can raise SIGBUS. */
    int seals = fcntl(descriptor, F_GET_SEALS);
    struct statfs filesystem;
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstatfs(descriptor, &filesystem) != 0 ||
        filesystem.f_type != TMPFS_MAGIC) {
        return "its buffer is not a memfd that is sealed against shrinking";
    }
    sdk_identity identity;
    if (pread(descriptor, &identity, sizeof identity, 0) != sizeof identity ||
        memcmp(identity.magic, SDK_BUFFER_MAGIC, sizeof identity.magic) != 0) {
        return "its buffer is not one of libtelemark's";
    }
    if (identity.version != SDK_BUFFER_VERSION) {
        return "its buffer has a version that this agent does not read; upgrade the agent";
    }
    struct stat status;
    if (identity.chunk_count < SDK_MIN_CHUNKS || identity.chunk_count > SDK_MAX_CHUNKS ||
        fstat(descriptor, &status) != 0 ||
        (size_t)status.st_size < tmk_sdk_buffer_size(identity.chunk_count)) {
        return "its buffer has the wrong size";
    }
    void *memory = mmap(NULL, tmk_sdk_buffer_size(identity.chunk_count), PROT_READ | PROT_WRITE,
                        MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED) {
        return "its buffer cannot be mapped for writing";
    }
    *buffer = tmk_sdk_buffer_at(memory, identity.chunk_count);
    return NULL;
}

void tmk_sdk_buffer_unmap(const sdk_buffer *buffer)
{
    munmap(buffer->header, buffer->size);
}

bool tmk_sdk_buffer_open_lane(const sdk_buffer *buffer, uint32_t lane)
{
    if (!populate(buffer->cells + sdk_first_cell(lane), SDK_LANE_CELLS * sizeof(sdk_cell))) {
        return false;
    }
    uint64_t used = SDK_LOAD(buffer->header->lanes_used);
    while (used <= lane && !SDK_SWAP_IF(buffer->header->lanes_used, &used, lane + 1)) {
    }
    return true;
}

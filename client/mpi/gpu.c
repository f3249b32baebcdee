#include "client/mpi/gpu.h"

#include "client/mpi/layer.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#define REMEDY "if it passes MPI only host memory, add --host-buffers"

static const char *const runtimes[] = {"libcuda.so",     "libcudart.so",        "libcudart-",
                                       "libamdhip64.so", "libhsa-runtime64.so", "libze_loader.so",
                                       "libsycl.so",     "libaccdevice.so",     "libomptarget.so"};

/* Where compilers put device code. nvcc links its runtime statically, so no library shows. */
static const char *const sections[] = {".nv_fatbin", ".hip_fatbin"};

static const struct {
    const char *device, *query;
} vendors[] = {
    {"/dev/nvidiactl", "MPIX_Query_cuda_support"},
    {"/dev/kfd", "MPIX_Query_rocm_support"},
    {"/dev/kfd", "MPIX_Query_hip_support"},
    {"/dev/dri/renderD128", "MPIX_Query_ze_support"},
};

static bool read_section(int fd, const ElfW(Ehdr) * file, size_t index, ElfW(Shdr) * section)
{
    return pread(fd, section, sizeof(*section),
                 (off_t)(file->e_shoff + index * sizeof(*section))) == sizeof(*section);
}

static bool has_device_code(int fd)
{
    ElfW(Ehdr) file;
    ElfW(Shdr) names, section;

    if (pread(fd, &file, sizeof(file), 0) != sizeof(file) ||
        !read_section(fd, &file, file.e_shstrndx, &names))
        return false;
    for (size_t i = 0; i < file.e_shnum && read_section(fd, &file, i, &section); i++) {
        char name[16] = "";

        if (pread(fd, name, sizeof(name) - 1, (off_t)(names.sh_offset + section.sh_name)) < 0)
            return false;
        for (size_t k = 0; k < LG_COUNT(sections); k++)
            if (strcmp(name, sections[k]) == 0)
                return true;
    }
    return false;
}

static int inspect(struct dl_phdr_info *object, size_t, void *why)
{
    const char *slash = strrchr(object->dlpi_name, '/');
    const char *name = slash ? slash + 1 : object->dlpi_name;

    for (size_t i = 0; i < LG_COUNT(runtimes); i++)
        if (strncmp(name, runtimes[i], strlen(runtimes[i])) == 0)
            return lg_fail(why, ENOTSUP, "the program uses the GPU runtime %s; " REMEDY, name);
    return 0;
}

bool lg_gpu_runtime_is_loaded(struct lg_error *why)
{
    if (dl_iterate_phdr(inspect, why))
        return true;
    const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;
    const bool found = has_device_code(fd);

    close(fd);
    if (found)
        lg_error_set(why, ENOTSUP, "the program contains GPU code; " REMEDY);
    return found;
}

bool lg_gpu_pointers_are_legal(struct lg_error *why)
{
    for (size_t i = 0; i < LG_COUNT(vendors); i++) {
        int (*query)(void) = (int (*)(void))lg_mpi_find(vendors[i].query);

        if (query && access(vendors[i].device, F_OK) == 0 && query()) {
            lg_error_set(why, ENOTSUP,
                         "the program may give the MPI library pointers to the GPU at %s; " REMEDY,
                         vendors[i].device);
            return true;
        }
    }
    return false;
}

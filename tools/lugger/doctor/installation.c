/* lugger's own parts: the service and the MPI layers. */
#include "core/paths.h"
#include "core/service.h"
#include "tools/lugger/doctor/doctor.h"

#define SERVICE_TIMEOUT_NS (10 * LG_NS_PER_S)

void lg_check_service(struct lg_doctor *doctor)
{
    const char *path = doctor->settings.service_socket;
    char release[LG_RELEASE_BYTES];
    struct lg_settings config;
    struct lg_error err;
    const int rc = lg_service_describe(path, SERVICE_TIMEOUT_NS, release, &config, &err);

    if (rc == -ENOENT) {
        lg_doctor_find(doctor, LG_LEVEL_NOTE,
                       "for reserved CPUs or limits for each user, run `systemctl enable --now "
                       "luggerd.socket` as root",
                       "none listens on %s, so each job starts its own engine", path);
        return;
    }
    if (rc < 0) {
        lg_doctor_find(doctor, LG_LEVEL_WARNING,
                       "see `systemctl status luggerd` and `luggerd --check-config`", "%s",
                       err.text);
        return;
    }
    lg_settings_overlay(&doctor->settings, &config, LG_SCOPE_JOB);
    if (!lg_service_is_our_release(release))
        lg_doctor_find(doctor, LG_LEVEL_WARNING,
                       "use the service's release, or after an upgrade run `systemctl restart "
                       "luggerd`",
                       "it is release %s, so jobs of this one (" LG_VERSION ") get no reserved CPU",
                       release);
    else if (!config.reserved_cpus[0])
        lg_doctor_find(
            doctor, LG_LEVEL_NOTE,
            "keep a core free of jobs, and name it as reserved-cpus in luggerd.conf",
            "it answers but has no reserved CPU, so engines share CPUs with their ranks");
    else
        lg_doctor_find(doctor, LG_LEVEL_OK, nullptr, "it answers, and starts engines on CPUs %s",
                       config.reserved_cpus);
}

void lg_check_mpi_layers(struct lg_doctor *doctor)
{
    static const struct {
        const char *file, *serves, *fix;
    } layers[] = {
        {"lugger-mpi-openmpi.so", "Open MPI",
         "install Open MPI's headers (libopenmpi-dev), and build lugger again"},
        {"lugger-mpi-mpich.so", "MPICH, Intel MPI and MVAPICH",
         "install MPICH's headers (libmpich-dev), and build lugger again"},
    };
    char path[PATH_MAX];
    struct lg_error err;

    if (lg_path_find("lugger-preload.so", path, &err) < 0) {
        lg_doctor_find(doctor, LG_LEVEL_PROBLEM, "run `meson install` again", "%s", err.text);
        return;
    }
    for (size_t i = 0; i < LG_COUNT(layers); i++) {
        if (lg_path_find(layers[i].file, path, &err) == 0)
            lg_doctor_find(doctor, LG_LEVEL_OK, nullptr, "built for %s", layers[i].serves);
        else
            lg_doctor_find(doctor, LG_LEVEL_WARNING, layers[i].fix,
                           "not built for %s, whose programs will run natively", layers[i].serves);
    }
}

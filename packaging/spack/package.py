# flake8: noqa: F403, F405
# mypy: ignore-errors
import os

from spack_repo.builtin.build_systems.meson import MesonPackage

from spack.package import *


class Lugger(MesonPackage):
    """One daemon on each node moves MPI messages while the ranks compute."""

    # `meson dist` makes the archive. `spack dev-build lugger@0.1.0` builds a checkout instead.
    url = f"file://{os.getcwd()}/lugger-0.1.0.tar.xz"
    manual_download = True

    license("MIT")

    version("0.1.0")

    variant("openmpi", default=True, description="Build the layer for Open MPI")
    variant("mpich", default=False, description="Build the layer for the MPICH family")

    depends_on("c", type="build")
    depends_on("meson@1.0:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("uthash", type="build")

    depends_on("elfutils")
    depends_on("hwloc@2:")
    depends_on("jansson@2.13:")
    depends_on("libfabric@1.17:")
    depends_on("libinih")
    depends_on("pmix@3:")
    depends_on("systemd")
    depends_on("openmpi@4:", when="+openmpi")
    depends_on("mpich@4:", when="+mpich")

    requires("%gcc@16:")
    conflicts("+openmpi+mpich", msg="Spack allows one MPI in a build")

    def meson_args(self) -> list[str]:
        return ["-Dtests=disabled"] + [
            f"-D{name}={'enabled' if self.spec.satisfies('+' + name) else 'disabled'}"
            for name in ("openmpi", "mpich")]

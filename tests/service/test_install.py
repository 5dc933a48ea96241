"""What `meson install` leaves under a prefix, used as its users would use it."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, SOURCE


def run(*command, env=None):
    done = subprocess.run(list(map(str, command)), text=True, capture_output=True,
                          env={**os.environ, **(env or {})})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Installation:
    def __init__(self, root):
        described = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
        self.options = {option["name"]: option["value"] for option in described}
        self.root = root
        self.prefix = root / self.options["prefix"].lstrip("/")
        self.libdir = self.prefix / self.options["libdir"]
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)

    def compile(self, compiler, source, output, *pkg_config_options):
        flags = run("pkg-config", "--cflags", "--libs", *pkg_config_options,
                    f"--define-variable=prefix={self.prefix}", "timesync",
                    env={"PKG_CONFIG_LIBDIR": str(self.libdir / "pkgconfig")})
        run(*compiler, "-Wall", "-Wextra", "-Werror", source, "-o", output, *shlex.split(flags))
        return output


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installed"))


def test_everything_lies_under_the_prefix(installed):
    files = [path for path in installed.root.rglob("*") if not path.is_dir()]
    names = {str(path.relative_to(installed.prefix)) for path in files}
    assert names >= {
        "bin/accel-timesyncd", "bin/timesync", "include/timesync.h",
        "lib/systemd/system/accel-timesyncd.service", "lib/systemd/system/accel-timesyncd.socket",
        "lib/sysusers.d/timesync.conf", "lib/udev/rules.d/70-timesync.rules",
        "share/bash-completion/completions/timesync", "share/doc/timesync/examples/timesync.conf",
        "share/man/man1/timesync.1", "share/man/man3/libtimesync.3",
        "share/man/man5/timesync.conf.5", "share/man/man8/accel-timesyncd.8"}


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_example_converts_host_ticks(installed, start_daemon, tmp_path, static):
    program = installed.compile(["cc", *["-static"] * static], SOURCE / "examples/convert.c",
                                tmp_path / "convert", *["--static"] * static)
    assert ("libtimesync.so" in run("readelf", "--dynamic", program)) != static
    daemon = start_daemon("--device", "host").wait_until_usable("host")
    run(program, env={**daemon.env, "LD_LIBRARY_PATH": str(installed.libdir)})


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_header_stands_alone(installed, tmp_path, language, standard):
    source = tmp_path / "version"
    source.write_text("#include <timesync.h>\n#include <stdio.h>\n"
                      "int main(void) { return puts(timesync_version()) < 0; }\n")
    program = installed.compile(["cc", f"-std={standard}", "-pedantic", "-x", language], source,
                                tmp_path / "program")
    version = run(program, env={"LD_LIBRARY_PATH": str(installed.libdir)})
    assert run(installed.prefix / "bin/accel-timesyncd", "--version").endswith(" " + version)
    assert (SOURCE / "debian/changelog").read_text().startswith(f"timesync ({version.strip()})")
    assert f"\nVersion:        {version}" in (SOURCE / "packaging/timesync.spec").read_text()


CMAKE_PROJECT = """\
cmake_minimum_required(VERSION 3.11)
project(user C)
find_package(timesync 99 QUIET)
if(timesync_FOUND)
  message(FATAL_ERROR "any version will do")
endif()
find_package(timesync 0.1 REQUIRED)
foreach(kind timesync static)
  add_executable(with-${kind} main.c)
  target_link_libraries(with-${kind} timesync::${kind})
endforeach()
"""
VERSION_PROGRAM = """\
#include <stdio.h>
#include <timesync.h>
#if !TIMESYNC_VERSION_AT_LEAST(0, 2) || TIMESYNC_VERSION_AT_LEAST(99, 0)
#error
#endif
int main(void)
{
    return printf("%d.%d.%d %s", TIMESYNC_VERSION_MAJOR, TIMESYNC_VERSION_MINOR,
                  TIMESYNC_VERSION_PATCH, timesync_version()) < 0;
}
"""


def test_cmake_finds_it_and_the_header_has_its_version(installed, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    (tmp_path / "main.c").write_text(VERSION_PROGRAM)
    run("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build",
        f"-DCMAKE_PREFIX_PATH={installed.prefix}")
    run("cmake", "--build", tmp_path / "build")
    for kind in ("timesync", "static"):
        of_header, of_library = run(tmp_path / "build" / f"with-{kind}").split()
        assert of_header == of_library


def test_library_needs_only_libc(installed):
    dynamic = run("readelf", "--dynamic", installed.libdir / "libtimesync.so").splitlines()
    needed = {line.split("[")[1].split(".")[0] for line in dynamic if "(NEEDED)" in line}
    assert {name for name in needed if not name.startswith("ld-")} == {"libc"}


def test_service_starts_the_installed_daemon_and_is_locked_down(installed):
    unit = installed.prefix / "lib/systemd/system/accel-timesyncd.service"
    daemon = Path(installed.options["prefix"], "bin/accel-timesyncd")
    assert f"\nExecStart={daemon} " in unit.read_text()
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)

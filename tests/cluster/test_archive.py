"""The archive of `./run dist`, built with the old toolchain where that can be installed."""

import os
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from guest import boot, initramfs, kernel, output_of, shared_libraries
from harness import BUILD, SOURCE, cli
from jobs import JOB, SIM, assert_answers, fields

ARCHIVE_BUILD = BUILD / "tests/cluster/archive"
GLIBC = ["ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1",
         "libpthread.so.0"]


@pytest.fixture(scope="module")
def installed_toolchain():
    done = subprocess.run([SOURCE / "packaging/old-toolchain"], text=True, capture_output=True)
    assert done.returncode in (0, 77), done.stderr
    return done


@pytest.fixture(scope="module")
def old(installed_toolchain):
    """The old toolchain's folder, or None."""
    return Path(installed_toolchain.stdout.strip()) if installed_toolchain.stdout else None


@pytest.fixture
def needs_old(installed_toolchain):
    if installed_toolchain.returncode:
        pytest.skip(installed_toolchain.stderr.splitlines()[-1])


@pytest.fixture(scope="module")
def unpacked(old, tmp_path_factory):
    archive = output_of(SOURCE / "packaging/make-archive", ARCHIVE_BUILD).strip()
    folder = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(archive) as tar:
        tar.extractall(folder)
    top, = folder.iterdir()
    return top


def test_the_build_files_use_nothing_newer_than_the_stated_meson(unpacked):
    for build in (BUILD, ARCHIVE_BUILD):
        log = (build / "meson-logs/meson-log.txt").read_text()
        assert "The Meson build system" in log and "minimum meson_version" not in log


def test_gcc_8_built_it_for_glibc_2_28(needs_old, unpacked):
    assert "(conda-forge gcc 8." in output_of("readelf", "-p.comment", unpacked / "bin/timesync")
    for path in (*unpacked.glob("bin/*"), *unpacked.glob("lib/**/*.so*")):
        minors = re.findall(r"GLIBC_2\.(\d+)", output_of("readelf", "--version-info", path))
        assert max(map(int, minors)) <= 28, path


def test_it_prefers_its_own_libraries(unpacked, tmp_path):
    for library in (unpacked / "lib/timesync").iterdir():
        (tmp_path / library.name).write_text("not a library")
    for program in unpacked.glob("bin/*"):
        output_of(program, "--version", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert "check" in output_of(unpacked / "bin/timesync", "trace", "--help")


def test_it_wraps_a_job_in_a_root_that_has_only_glibc(old, unpacked, tmp_path):
    flags = output_of("pkg-config", "--cflags", "--libs-only-L", "timesync",
                      env={"PKG_CONFIG_LIBDIR": str(unpacked / "lib/pkgconfig")})
    compiler = old / "bin/x86_64-conda-linux-gnu-gcc" if old else "cc"
    output_of(compiler, "-D_GNU_SOURCE", f"-I{SOURCE}", SOURCE / "tests/cluster/stamping_job.c",
              "-o", tmp_path / JOB.name, *shlex.split(flags), "-l:libtimesync.a", "-pthread")
    if old:
        glibc = {f"lib64/{name}": next(old.glob(f"*/sysroot/lib64/{name}")) for name in GLIBC}
    else:
        glibc = {path[1:]: path for path in shared_libraries(unpacked / "bin/timesync")
                 if Path(path).name in GLIBC}
    files = {f"any where/{path.relative_to(unpacked)}": path
             for path in unpacked.rglob("*") if path.is_file()}
    root = initramfs(tmp_path, {"init": BUILD / "tests/cluster/bare-init"},
                     {**glibc, **files, JOB.name: tmp_path / JOB.name})

    console = boot(kernel(), "-initrd", root)
    assert fields(console, "status") == [(0,)] * 3, console
    assert_answers(fields(console, "stamp"), re.findall(r"(?m)^\{.*\}", console))


def test_the_daemon_and_the_extension_work_with_sqlite_3_26(needs_old, old, unpacked, start_daemon,
                                                            tmp_path):
    shutil.copy(old / "lib/libsqlite3.so.0", tmp_path)
    daemon = start_daemon("--device", SIM, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert str(tmp_path) in Path(f"/proc/{daemon.process.pid}/maps").read_text()
    daemon.cli("wait")
    (near_ns, ticks, _), _ = fields(output_of(JOB, "npu", input="", env=daemon.env), "stamp")
    daemon.cli("export", "--output", tmp_path / "all.cal")
    assert not daemon.status()["host"]["store_problem"]
    daemon.stop()

    def sql(*commands):
        return output_of(old / "bin/sqlite3", "-bail", daemon.store, *commands, env=os.environ)

    assert sql("SELECT sqlite_version()") == "3.26.0\n"
    views = sql("SELECT name FROM sqlite_master WHERE type = 'view'").split()
    assert views and "first" in sql(*(f"SELECT * FROM {view}" for view in views))
    printed = sql(f".load {unpacked}/lib/timesync", f"SELECT timesync_open('{daemon.store}')",
                  f"SELECT timesync_ns('npu', {ticks}, {near_ns})")
    expected = cli("convert", "--file", daemon.store, "--near", near_ns, ticks).stdout
    assert printed == "1\n" + expected

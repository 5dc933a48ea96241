"""The programs built for AArch64, with as few libraries as will do, under qemu-aarch64."""

import os
import shutil

import harness
import pytest
from guest import output_of, unpacked
from harness import BUILD, SOURCE, cli
from jobs import JOB, SIM, assert_converts, fields

PACKAGES = ["libcsv3", "libcsv-dev", "libevent-core-2.1-7", "libevent-dev", "libsqlite3-0",
            "libsqlite3-dev", "libyajl2", "libyajl-dev", "zlib1g", "zlib1g-dev"]
TRIPLET = "aarch64-linux-gnu"
CROSS_FILE = """\
[binaries]
c = '{triplet}-gcc'
ar = '{triplet}-ar'
ld = '{triplet}-ld'
objcopy = '{triplet}-objcopy'
strip = '{triplet}-strip'
pkgconfig = 'pkg-config'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
[properties]
sys_root = '{root}'
pkg_config_libdir = '{root}/usr/lib/{triplet}/pkgconfig'
[built-in options]
c_args = ['-idirafter', '{root}/usr/include']
c_link_args = ['-L{root}/usr/lib/{triplet}']
"""

TOOLS = [f"{TRIPLET}-gcc", "qemu-aarch64"]

pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"it needs {TOOLS}")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    settings = tmp_path_factory.mktemp("apt") / "apt.conf"
    settings.write_text('APT::Architecture "arm64"; APT::Architectures { "arm64"; };\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("APT_CONFIG", str(settings))
        return unpacked("arm64-libraries", PACKAGES)


def build(root, name, programs, *options):
    """Gives scripts that run the programs in the emulator."""
    folder = BUILD / "tests/cluster" / name
    if not (folder / "build.ninja").exists():
        folder.with_suffix(".ini").write_text(CROSS_FILE.format(triplet=TRIPLET, root=root))
        output_of("meson", "setup", folder, SOURCE, "--cross-file", folder.with_suffix(".ini"),
                  "--buildtype=plain", "--werror", "-Dauto_features=disabled", *options)
    output_of("ninja", "-C", folder, *programs)
    for program in programs:
        script = folder / f"{program}.sh"
        script.write_text(f"#!/bin/sh\nexec qemu-aarch64 -L /usr/{TRIPLET} -E LD_LIBRARY_PATH="
                          f'"{root}/usr/lib/{TRIPLET}:{root}/lib/{TRIPLET}" "${{0%.sh}}" "$@"\n')
        script.chmod(0o755)
        yield script


def test_the_daemon_serves_a_job_and_both_machines_give_one_answer(root, start_daemon, monkeypatch,
                                                                   tmp_path):
    arm_daemon, arm_cli = build(root, "aarch64", ["daemon/accel-timesyncd", "cli/timesync"],
                                "-Dtrace=enabled")
    monkeypatch.setattr(harness, "DAEMON", arm_daemon)
    daemon = start_daemon("--device", SIM, "--device", "host")
    env, path = {**os.environ, **daemon.env}, tmp_path / "job.cal"
    output_of(arm_cli, "wait", "--device", "host", env=env)
    assert daemon.device("host")["model"] != "tsc"

    printed = output_of(arm_cli, "run", "--device", "npu", "--output", path, "--", JOB, "npu",
                        input="", env=env)
    stamps = fields(printed, "stamp")
    assert_converts(path, stamps)
    ticks = "".join(f"{ticks}\n" for ticks in range(stamps[0][1], stamps[-1][1], 997))
    assert (output_of(arm_cli, "convert", "--file", path, input=ticks) ==
            cli("convert", "--file", path, stdin=ticks).stdout)


def test_a_build_with_no_feature_keeps_the_rest(root, start_daemon, monkeypatch):
    arm_cli, = build(root, "no-features", ["cli/timesync"])
    daemon = start_daemon("--device", SIM).wait_until_usable("npu")
    monkeypatch.setattr(harness, "CLI", arm_cli)
    assert daemon.device("npu")["driver"] == "sim"
    assert "no trace commands" in cli("trace", "check", "x", check=False).stderr
    assert "none: amdgpu is not in this build" in cli("doctor", env=daemon.env).stdout

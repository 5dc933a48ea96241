"""A machine of stand-in devices: a folder with dev, sys and proc, for TIMESYNC_DEVICE_ROOT."""

import os
import shutil
import struct
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from harness import BUILD

SHELL = BUILD / "tests" / "drivers" / "driver-shell"
STAND_INS = BUILD / "tests" / "drivers" / "stand_ins"
NS_PER_S = 10**9
# struct model of stand_ins/model.h
MODEL = struct.Struct("16s16s16s5q")
FAULT_OFFSET = 32
ORIGIN_OFFSET = 48
# Put before a command, this makes the modes of files bind root as they do other users.
UNPRIVILEGED = (["setpriv", "--bounding-set=-dac_override,-dac_read_search",
                 "--inh-caps=-dac_override,-dac_read_search"]
                if os.geteuid() == 0 else [])


def raw_ns():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


def sanitizer_options(name, options):
    return {name: f"{os.environ.get(name, '')}:{options}"}


def open_files(pid):
    links = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            links.append(os.readlink(link))
        except FileNotFoundError:
            continue
    return sorted(links)


class Device:
    """One counter, which runs error_ppb off its nominal rate and has been up for an hour."""

    def __init__(self, node, kind, variant="", hz=NS_PER_S, bus=0, error_ppb=20_000, bits=64,
                 age_ns=3600 * NS_PER_S):
        self.node, self.hz, self.error_ppb, self.bits = node, hz, error_ppb, bits
        self.origin_ns = raw_ns() - age_ns
        self.pci_address = f"0000:{bus:02x}:00.0"
        self.sysfs = None
        node.parent.mkdir(parents=True, exist_ok=True)
        # The node appears whole, as a daemon may be looking.
        draft = node.with_name("draft")
        draft.write_bytes(MODEL.pack(kind.encode(), variant.encode(), b"", self.origin_ns, hz,
                                     error_ppb, bus, 0))
        draft.rename(node)

    def _change(self, offset, data):
        with self.node.open("r+b", buffering=0) as node:
            os.pwrite(node.fileno(), data, offset)

    def set_fault(self, fault=""):
        self._change(FAULT_OFFSET, struct.pack("16s", fault.encode()))

    def restart(self):
        self.origin_ns = raw_ns()
        self._change(ORIGIN_OFFSET, struct.pack("q", self.origin_ns))

    def unplug(self):
        if self.sysfs:
            shutil.rmtree(self.sysfs)
        self.node.unlink()

    def reads(self):
        return MODEL.unpack(self.node.read_bytes())[-1]

    def ticks_at(self, at_raw_ns):
        scaled = (at_raw_ns - self.origin_ns) * self.hz * (NS_PER_S + self.error_ppb)
        return scaled // NS_PER_S**2 % 2**self.bits


class Machine:
    def __init__(self, root):
        self.root = root
        self.env = {
            "TIMESYNC_DEVICE_ROOT": str(root),
            "LD_PRELOAD": str(STAND_INS / "libkernel.so"),
            "LD_LIBRARY_PATH": str(STAND_INS),
            "ASCEND_HOME_PATH": str(root / "ascend"),
            **sanitizer_options("ASAN_OPTIONS", "verify_asan_link_order=0"),
        }

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text + "\n")

    def _plug_into_pci(self, device, driver, sysfs=None):
        folder = self.root / "sys/bus/pci/devices" / device.pci_address
        self.write(folder / "power/control", "on")
        if not (folder / "driver").is_symlink():
            (folder / "driver").symlink_to(f"../../drivers/{driver}")
            (folder / "subsystem").symlink_to("../../../pci")
        if sysfs:
            device.sysfs = self.root / "sys/class" / sysfs
            device.sysfs.mkdir(parents=True)
            (device.sysfs / "device").symlink_to(folder)
        return folder

    def add_ascend(self, number=0, bus=0, chip=5, hz=50_000_000):
        return Device(self.root / f"dev/davinci{number}", "ascend", str(chip), hz, bus)

    def add_nvidia(self, number=0, bus=0x3b, branch="595", pci_id=0x2330, **options):
        if not (self.root / "dev/nvidiactl").exists():
            Device(self.root / "dev/nvidiactl", "nvidiactl", branch)
        # Most real timers start out from the wall clock, so their values are as large as these.
        gpu = Device(self.root / f"dev/nvidia{number}", "nvidia", f"{pci_id:x}", bus=bus,
                     **{"age_ns": time.time_ns(), **options})
        gpu.uuid = f"GPU-5ca1ab1e-0000-4000-8000-{bus:012x}"
        self._plug_into_pci(gpu, "nvidia")
        self.write(f"proc/driver/nvidia/gpus/{gpu.pci_address}/information",
                   "Model: \t\t Stand-in GPU\nIRQ:   \t\t 16")
        return gpu

    def add_amdgpu(self, number=0, bus=0x43, driver="amdgpu", answers_as="amdgpu"):
        name = f"renderD{128 + number}"
        gpu = Device(self.root / "dev/dri" / name, "render", answers_as, 100_000_000, bus)
        gpu.uuid = f"GPU-{bus:016x}"
        self.write(self._plug_into_pci(gpu, driver, f"drm/{name}") / "unique_id", gpu.uuid[4:])
        return gpu

    def add_amdgpu_partition(self, gpu, number, location_bits):
        """Another node of the same GPU."""
        name = f"renderD{128 + number}"
        os.link(gpu.node, gpu.node.with_name(name))
        (self.root / "sys/class/drm" / name).mkdir()
        (self.root / "sys/class/drm" / name / "device").symlink_to(f"../amdgpu_xcp_{number}")
        location = int(gpu.pci_address[5:7], 16) << 8 | location_bits
        self.write(f"sys/class/kfd/kfd/topology/nodes/{number}/properties",
                   f"simd_count 152\nlocation_id {location}\ndomain 0\n"
                   f"drm_render_minor {128 + number}")

    def set_power(self, device, status):
        """A stand-in PTP clock ends the process that reads it while it is not active."""
        device.set_fault("" if status == "active" else "suspended")
        self.write(f"sys/bus/pci/devices/{device.pci_address}/power/runtime_status", status)

    def add_vulkan(self, number=0, bus=0x03, extension="KHR"):
        gpu = Device(self.root / f"dev/dri/renderD{128 + number}", "render", extension,
                     19_200_000, bus, bits=36)
        gpu.uuid = "-".join(f"{bus:02x}" * length for length in (4, 2, 2, 2, 6))
        self._plug_into_pci(gpu, "xe")
        return gpu

    def add_ptp(self, number=0, bus=0x5e, method="extended"):
        clock = Device(self.root / f"dev/ptp{number}", "ptp", method, bus=bus)
        self._plug_into_pci(clock, "ice", f"ptp/ptp{number}")
        self.write(clock.sysfs / "clock_name", "stand-in")
        return clock

    def add_mmio(self, hz=100_000_000, options="width=64"):
        """It counts only while a process with its env reads the clock."""
        path = self.root / "registers"
        path.write_bytes(bytes(8))
        return SimpleNamespace(spec=f"mmio:path={path},offset=0,hz={hz},{options}",
                               ticks_at=lambda ns: ns * hz // NS_PER_S,
                               env={"LD_PRELOAD": str(STAND_INS / "libregisters.so"),
                                    "STAND_IN_REGISTERS": f"{hz} {path}"})

    def add(self, driver, *args, **options):
        return getattr(self, f"add_{driver}")(*args, **options)

    def nodes_held_by(self, pid):
        return [path for path in open_files(pid) if path.startswith(f"{self.root}/dev/")]


def lavapipe_env():
    """Mesa's software GPU and no other. Sanitizers cannot see into it, so they misjudge it."""
    manifest = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    return {"VK_ICD_FILENAMES": str(manifest), "LD_LIBRARY_PATH": "", "LD_PRELOAD": "",
            "NODEVICE_SELECT": "1", "MESA_SHADER_CACHE_DISABLE": "true",
            **sanitizer_options("ASAN_OPTIONS", "detect_leaks=0")}


class Shell:
    """One driver, called through driver_shell.c."""

    def __init__(self, command, env, log_path):
        self.log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, stderr=log, text=True,
                                            env={**os.environ, **env})

    def call(self, command):
        print(command, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self.log_path.read_text()
        fields = (field.split("=", 1) for field in line.rstrip("\n").split("\t"))
        return SimpleNamespace(**{key: int(value) if value.isdigit() else value
                                  for key, value in fields})

    def must(self, command):
        reply = self.call(command)
        assert reply.error == 0, reply.problem
        return reply

    def open(self, index=0):
        self.must("discover")
        return self.must(f"open {index}")

    def finish(self):
        self.process.communicate()
        assert self.process.returncode == 0, self.log_path.read_text()

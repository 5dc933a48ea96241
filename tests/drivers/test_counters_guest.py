"""The ptp and mmio drivers on Debian's kernel; counters_guest.c holds the checks."""

import re

import guest
from harness import BUILD, DAEMON

FLAVOUR = "amd64"
MODULES = ["dca", "i2c-algo-bit", "igb", "uio", "uio_pci_generic"]


def qemu_with_igb():
    """The program and its arguments. Older ones have no card whose clock keeps time."""
    if int(re.search(r"version (\d+)", guest.output_of(guest.QEMU, "--version"))[1]) >= 10:
        return guest.QEMU, []
    root = guest.unpacked("qemu-x86", ["qemu-system-x86", "qemu-system-common", "qemu-system-data"],
                          backports=True)
    firmware = ["-L", root / "usr/share/qemu", "-L", "/usr/share/seabios"]
    return root / "usr/bin" / guest.QEMU, firmware


def test_card_clock_and_mapped_counters_convert_and_outlive_their_devices(tmp_path):
    guest.debian_release()
    qemu, firmware = qemu_with_igb()
    modules = [guest.module(name, FLAVOUR) for name in MODULES]
    initramfs = guest.initramfs(
        tmp_path, {"init": BUILD / "tests/drivers/counters-guest", "bin/accel-timesyncd": DAEMON},
        {f"modules/{order}-{path.name}": path for order, path in enumerate(modules)})
    (tmp_path / "script").write_text("set_link card off\n")
    # On a busy host the guest could otherwise lose faith in its TSC, and change clocks in mid-test.
    console = guest.boot(guest.kernel(FLAVOUR), *firmware, "-initrd", initramfs,
                         "-device", "igb,id=card,romfile=,addr=5", "-mon", "script",
                         "-chardev", f"file,id=script,path=/dev/null,input-path={tmp_path}/script",
                         "-device", "intel-hda,addr=6", "-device", "intel-hda,addr=7",
                         append="clocksource=hpet", qemu=qemu)
    print(console)
    assert "PASSED" in console and "read by PTP_SYS_OFFSET_EXTENDED" in console
    assert "PCIe link lost" not in console

"""The agent driver on Debian's kernel and its 8250 driver; serial_guest.c holds the checks."""

import subprocess

import guest
from harness import BUILD

VIRTIO = ["virtio", "virtio_ring", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci",
          "virtio_console"]


def test_port_keeps_dtr_up_refuses_a_rate_beyond_it_and_closes_when_stalled(board, tmp_path):
    guest.debian_release()
    modules = {f"{index}.ko": guest.module(name, "cloud-amd64")
               for index, name in enumerate(VIRTIO)}
    initramfs = guest.initramfs(tmp_path, {"init": BUILD / "tests/drivers/serial-guest"}, modules)
    second = board.path.with_name("second")
    with subprocess.Popen([BUILD / "tests/agents/standin-board", second], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        console = guest.boot(guest.kernel(), "-initrd", initramfs, "-serial", f"unix:{board.path}",
                             "-chardev", f"socket,id=second,path={second}",
                             "-device", "virtio-serial", "-device", "virtserialport,chardev=second")
    assert "PASSED" in console, console

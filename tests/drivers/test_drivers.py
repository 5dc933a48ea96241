"""What is particular to each driver."""

import errno
import math
import shutil
import subprocess
from pathlib import Path

import pytest

from machine import STAND_INS, raw_ns
from test_contract import assert_truthful

FROM_DEVICE, FROM_CHIP_TABLE, FROM_DEFAULT, FROM_USER = range(4)
HAL = "libascend_hal.so"


def test_host_fallback_is_the_same_counter_in_a_time_namespace(shell):
    unshare = ["unshare", "--time", "--fork", "--monotonic", "1000"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make a time namespace")
    driver = shell("host:raw=1", wrapper=unshare)
    assert driver.open().model == "monotonic-raw"
    assert raw_ns() <= driver.must("read").ticks <= raw_ns()


@pytest.mark.parametrize("spec, chip, fault, model, hz, source", [
    ("ascend", 5, "", "Ascend 910B", 49_999_000, FROM_DEVICE),
    ("ascend", 5, "starting", "Ascend 910B", 50_000_000, FROM_CHIP_TABLE),
    ("ascend", 7, "negative-rate", "Ascend 310B", 50_000_000, FROM_CHIP_TABLE),
    ("ascend", 19, "starting", "Ascend 350", 10**9, FROM_DEFAULT),
    ("ascend", 200, "", "Ascend chip 200", 49_999_000, FROM_DEVICE),
    ("ascend:hz=25e6", 5, "", "Ascend 910B", 25_000_000, FROM_USER),
])
def test_ascend_rate_and_its_source(machine, shell, spec, chip, fault, model, hz, source):
    machine.add_ascend(chip=chip, hz=49_999_000).set_fault(fault)
    traits = shell(spec).open()
    assert (traits.model, traits.hz, traits.rate_source) == (model, hz, source)


@pytest.mark.parametrize("version, detail", [("071905", "host counter at 2100000 kHz"),
                                             ("071904", "no host frequency")])
def test_ascend_asks_only_a_new_hal_for_the_host_frequency(machine, shell, version, detail):
    machine.add_ascend()
    assert shell("ascend", STAND_IN_API_VERSION=version).open().detail.endswith(detail)


@pytest.mark.parametrize("folder", ["ascend/lib64", "usr/local/Ascend/driver/lib64/driver"])
def test_ascend_finds_the_hal_off_the_library_path(machine, shell, folder):
    machine.add_ascend(3)
    (machine.root / folder).mkdir(parents=True)
    shutil.copy(STAND_INS / HAL, machine.root / folder)
    assert shell("ascend", LD_LIBRARY_PATH="").must("discover").identity0 == "davinci3"


def test_ascend_names_a_library_that_is_not_the_hal(machine, shell):
    (machine.root / "ascend/lib64").mkdir(parents=True)
    shutil.copy(STAND_INS / "libkernel.so", machine.root / "ascend/lib64" / HAL)
    assert "has no function halGetDeviceInfo" in shell("ascend").call("discover").problem


@pytest.mark.parametrize("branch", ["530", "595"])
def test_nvidia_reads_the_status_of_old_and_new_drivers(machine, shell, branch):
    gpu = machine.add_nvidia(branch=branch)
    driver = shell("nvidia")
    traits = driver.open()
    assert (traits.uuid, traits.model, traits.hz) == (gpu.uuid, "Stand-in GPU", 10**9)
    driver.must("close")
    gpu.set_fault("denied")
    assert driver.call("open 0").error == errno.EACCES


@pytest.mark.parametrize("spec, pci_id, step", [
    ("nvidia", 0x20b0, 1024), ("nvidia", 0x2330, 256), ("nvidia", 0x2901, 1024),
    ("nvidia:step=32", 0x2901, 32)])
def test_nvidia_reads_in_the_steps_that_kernels_see(machine, shell, spec, pci_id, step):
    machine.add_nvidia(pci_id=pci_id)
    driver = shell(spec)
    assert driver.open().step == step
    assert math.gcd(*(driver.must("read").ticks for _ in range(50))) == step


def test_nvidia_knows_its_chip_without_sysfs(machine, shell):
    machine.add_nvidia(0, 0x10, pci_id=0x20b0)
    machine.add_nvidia(1, 0x20, pci_id=0x2335)
    shutil.rmtree(machine.root / "sys")
    shutil.rmtree(machine.root / "proc/driver/nvidia/gpus")
    traits = shell("nvidia").open(1)
    assert (traits.model, traits.step) == ("NVIDIA GPU 10de:2335", 256)


def assert_reads_the_present_count(driver, gpu, step):
    assert gpu.ticks_at(raw_ns()) - step <= driver.must("read").ticks <= gpu.ticks_at(raw_ns())


@pytest.mark.parametrize("spec, pci_id, fault, method", [
    ("nvidia", 0x2330, "", "read from its mapped registers"),
    ("nvidia:mapped=0", 0x2330, "", "read by a call (mapped=0)"),
    ("nvidia", 0x15f8, "", "NVIDIA status 0x22"),
    ("nvidia", 0x2330, "page-refused", "cannot map the timer"),
    ("nvidia", 0x2330, "page-blocked", "do not show the timer"),
    ("nvidia", 0x2330, "page-ahead", "do not show the timer"),
    ("nvidia", 0x2330, "page-behind", "do not show the timer")])
def test_nvidia_trusts_its_registers_only_where_they_agree_with_the_call(machine, shell, spec,
                                                                         pci_id, fault, method):
    gpu = machine.add_nvidia(pci_id=pci_id)
    gpu.set_fault(fault)
    driver = shell(spec)
    traits = driver.open()
    assert method in traits.detail
    assert_reads_the_present_count(driver, gpu, traits.step)


@pytest.mark.parametrize("fault", ["page-blocked", "page-faults"])
def test_nvidia_calls_when_its_registers_stop_answering(machine, shell, fault):
    gpu = machine.add_nvidia()
    driver = shell("nvidia")
    traits = driver.open()
    gpu.set_fault(fault)
    assert_reads_the_present_count(driver, gpu, traits.step)


def test_nvidia_unmaps_its_registers_when_closed(machine, shell):
    machine.add_nvidia()
    driver = shell("nvidia")
    maps = Path(f"/proc/{driver.process.pid}/maps")
    driver.open()
    assert "nvidia-user-page" in maps.read_text()
    driver.must("close")
    assert "nvidia-user-page" not in maps.read_text()


@pytest.mark.parametrize("spec, branch, burst", [
    ("nvidia:mapped=0", "515", 4), ("nvidia:mapped=0", "535", 4), ("nvidia:mapped=0", "545", 16),
    ("nvidia:mapped=0,burst=8", "535", 8), ("nvidia", "535", 16)])
def test_nvidia_reads_less_where_a_read_locks_every_gpu(machine, shell, spec, branch, burst):
    machine.add_nvidia(branch=branch)
    assert shell(spec).open().burst == burst


def test_nvidia_does_not_load_the_module_through_a_leftover_node(machine, shell):
    machine.add_nvidia()
    shutil.rmtree(machine.root / "proc")
    assert "module is not loaded" in shell("nvidia").call("discover").problem


def test_amdgpu_takes_rate_and_serial_from_the_device(machine, shell):
    gpu = machine.add_amdgpu()
    traits = shell("amdgpu").open()
    assert (traits.uuid, traits.model, traits.hz) == (gpu.uuid, "AMD GPU 1002:740f", 10**8)


def test_amdgpu_leaves_other_vendors_nodes_alone(machine, shell):
    machine.add_amdgpu(0, 0x10, driver="i915", answers_as="i915")
    machine.add_amdgpu(1, 0x20, answers_as="xe")
    driver = shell("amdgpu")
    assert driver.must("discover").count == 1
    assert driver.call("open 0").error == errno.ENODEV


@pytest.mark.parametrize("location_bits", [3, 3 << 28])
def test_amdgpu_is_one_device_through_any_partition(machine, shell, location_bits):
    other, gpu = machine.add_amdgpu(0, 0x10), machine.add_amdgpu(4, 0x20)
    gpu.restart()
    machine.add_amdgpu_partition(other, 1, location_bits)
    machine.add_amdgpu_partition(gpu, 5, location_bits)
    mode = f"sys/bus/pci/devices/{gpu.pci_address}/current_compute_partition"
    machine.write(mode, "SPX")
    assert shell("amdgpu").open(1).warning == ""
    machine.write(mode, "CPX")
    gpu.node.unlink()
    driver = shell("amdgpu")
    found = driver.must("discover")
    assert (found.count, found.identity1) == (2, gpu.pci_address)
    assert "only the first partition's counter" in driver.must("open 1").warning
    assert_truthful(driver.must("read"), gpu.ticks_at)


@pytest.mark.parametrize("name", ["nvidia", "amdgpu", "vulkan"])
def test_gpu_that_could_sleep_gets_a_warning(machine, shell, name):
    gpu = machine.add(name)
    assert shell(name).open().warning == ""
    machine.write(f"sys/bus/pci/devices/{gpu.pci_address}/power/control", "auto")
    assert "powering down" in shell(name).open().warning


@pytest.mark.parametrize("method, call", [("precise", "PTP_SYS_OFFSET_PRECISE"),
                                          ("extended", "PTP_SYS_OFFSET_EXTENDED"),
                                          ("other-source", "PTP_SYS_OFFSET_EXTENDED"),
                                          ("basic", "PTP_SYS_OFFSET")])
def test_ptp_uses_the_tightest_call(machine, shell, method, call):
    clock = machine.add_ptp(method=method)
    driver = shell("ptp")
    assert driver.open().detail.endswith(call)
    reading = driver.must("read")
    assert_truthful(reading, clock.ticks_at)
    assert method != "precise" or reading.after_ns - reading.before_ns <= 100


@pytest.mark.parametrize("fault", ["pair-timeout", "old-pair"])
def test_ptp_falls_back_when_a_cross_timestamp_fails(machine, shell, fault):
    clock = machine.add_ptp(method="precise")
    driver = shell("ptp")
    driver.open()
    clock.set_fault(fault)
    assert_truthful(driver.must("read"), clock.ticks_at)


@pytest.mark.parametrize("status", ["suspended", "suspending", "resuming", "error"])
def test_ptp_never_reads_a_card_that_is_not_awake(machine, shell, status):
    clock = machine.add_ptp()
    driver = shell("ptp")
    driver.open()
    machine.set_power(clock, status)
    assert f"power state is '{status}'" in driver.call("read").problem
    driver.must("close")
    assert driver.call("open 0").error == errno.ENODEV
    machine.set_power(clock, "active")
    driver.open()
    assert_truthful(driver.must("read"), clock.ticks_at)


def test_ptp_leaves_a_rationed_clocks_reads_to_the_host(machine, shell):
    clock = machine.add_ptp()
    assert shell("ptp").open().burst == 16
    machine.write(clock.sysfs / "clock_name", "ena-ptp-05")
    assert shell("ptp").open().burst == 1


@pytest.mark.parametrize("extension", ["KHR", "EXT"])
def test_vulkan_describes_the_counter(machine, shell, extension):
    gpu = machine.add_vulkan(extension=extension)
    driver = shell("vulkan")
    found = driver.must("discover")
    assert (found.identity0, found.pci_address0) == (gpu.uuid, gpu.pci_address)
    traits = driver.open()
    assert traits.bits == 36 and traits.hz == pytest.approx(19_200_000, rel=1e-7)


@pytest.mark.parametrize("extension, fault", [("NONE", ""), ("KHR", "host-only")])
def test_vulkan_names_a_gpu_whose_counter_it_cannot_read(machine, shell, extension, fault):
    machine.add_vulkan(extension=extension).set_fault(fault)
    assert "Stand-in GPU has no calibrated" in shell("vulkan").call("discover").problem


def test_vulkan_wakes_nothing_for_a_repeated_scan(machine, shell):
    machine.add_vulkan()
    driver = shell("vulkan")
    for _ in range(3):
        driver.must("discover")
    assert driver.log_path.read_text().count("woken") == 1

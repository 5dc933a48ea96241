import pytest

pytest.register_assert_rewrite("trials", "protocol", "store_witness")


@pytest.fixture
def start_dut(start_daemon, tmp_path):
    """start_dut(KEY=VALUE, ...) gives a daemon with those settings, whose "dut" is sampled."""
    from trials import DUT

    def start(**settings):
        config = tmp_path / "timesync.conf"
        config.write_text("[daemon]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items()))
        return start_daemon(*DUT, *(["--config", config] if settings else [])
                            ).wait_until_usable("dut")

    return start


@pytest.fixture
def daemon(start_dut):
    return start_dut()


@pytest.fixture
def witness(daemon):
    from store_witness import Witness

    return Witness(daemon)

import pytest
from spanning import DEVICES


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(*DEVICES).wait_until_usable("dut", "host")

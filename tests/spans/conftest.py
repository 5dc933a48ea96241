import sys

import pytest
from harness import SOURCE
from spanning import DEVICES

sys.path.append(str(SOURCE / "tests/survival"))  # for its socket client


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(*DEVICES).wait_until_usable("dut", "host")

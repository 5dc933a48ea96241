import sys

from harness import SOURCE

sys.path.append(str(SOURCE / "tests" / "survival"))

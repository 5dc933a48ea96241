"""Prints `PASSED FAILED SKIPPED` from the testlog.json of one or more `meson test` runs.

A case counts once, however many builds ran it: each program is counted from its worst run.
"""

import json
import re
import sys
from collections import Counter, defaultdict

TAP_RESULT = re.compile(r"^(not )?ok \d+(.*)$", re.MULTILINE)
PYTEST_SUMMARY = re.compile(r"^(\d+ \w+(?:, \d+ \w+)*) in [\d.]+s", re.MULTILINE)
PYTEST_OUTCOMES = {"passed": "passed", "failed": "failed", "error": "failed", "errors": "failed",
                   "skipped": "skipped", "xfailed": "skipped"}
MESON_OUTCOMES = {"OK": "passed", "SKIP": "skipped", "EXPECTEDFAIL": "skipped"}


def reported_cases(output: str) -> Counter[str]:
    cases: Counter[str] = Counter()
    if summaries := PYTEST_SUMMARY.findall(output):
        for count, word in re.findall(r"(\d+) (\w+)", summaries[-1]):
            if word in PYTEST_OUTCOMES:
                cases[PYTEST_OUTCOMES[word]] += int(count)
        return cases
    for negation, rest in TAP_RESULT.findall(output):
        cases["skipped" if "# SKIP" in rest else "failed" if negation else "passed"] += 1
    return cases


def program_cases(result: str, output: str) -> Counter[str]:
    """A program that names no cases is one case, and one that crashed has at least one failure."""
    outcome = MESON_OUTCOMES.get(result, "failed")
    cases = reported_cases(output)
    if not cases or (outcome == "failed" and not cases["failed"]):
        cases[outcome] += 1
    return cases


def main() -> None:
    runs: dict[str, list[Counter[str]]] = defaultdict(list)
    for path in sys.argv[1:]:
        with open(path, encoding="utf-8") as log:
            for program in map(json.loads, log):
                runs[program["name"]].append(
                    program_cases(program["result"], program.get("stdout") or ""))
    total: Counter[str] = Counter()
    for program_runs in runs.values():
        total += max(program_runs, key=lambda cases: (cases["failed"], cases["passed"]))
    print(total["passed"], total["failed"], total["skipped"])


if __name__ == "__main__":
    main()

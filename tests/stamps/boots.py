"""A counter that restarts, its calibration file, and the true time of each of its values."""

from fractions import Fraction

from harness import cli

START_NS = 1_800_000_000 * 10**9


class Boots:
    """Each boot is (start_s, length_s). It is read each `period_s`, from `first_s` after it began,
    but not before `from_s`, nor within `pause_s`, nor if its index is in `unread`. Its counter is
    `ppm` slow."""

    def __init__(self, folder, boots, hz=10**6, bits=64, ppm=0, first_s=0.05, period_s=0.5,
                 unread=(), from_s=0, pause_s=()):
        self.boots, self.hz, self.ppm, self.unread = boots, Fraction(hz), ppm, unread
        self.pause_s = pause_s
        self.text = f"{bits} bits at {hz} Hz in {boots}, unread {unread}, paused {pause_s}"
        rows = ["before_ns,ticks,after_ns"]
        for boot, (_, length_s) in enumerate(boots):
            for index in range(0 if boot in unread else int((length_s - first_s) / period_s) + 1):
                ticks = int((first_s + index * period_s) * self.hz)
                ns = self.true_ns(boot, ticks)
                after_ns = self.true_ns(boot, ticks + 1) + 2000
                is_paused = pause_s and pause_s[0] < (ns - START_NS) / 1e9 < pause_s[1]
                if not is_paused and (not from_s or ns >= START_NS + from_s * 10**9):
                    rows.append(f"{ns - 2000},{ticks % 2**bits},{after_ns}")
        cli("fit", "--device", "dev", "--hz", repr(float(hz)), "--bits", bits, "--output",
            folder / "cal", stdin="\n".join(rows) + "\n")
        self.options = ["--file", folder / "cal"]

    def __str__(self):
        return self.text

    def true_ns(self, boot, ticks):
        """When the counter reached a value, which goes on counting across wraps."""
        return START_NS + int(self.boots[boot][0] * 10**9) + int(
            ticks * (10**9 + 1000 * self.ppm) / self.hz)

    def annotate(self, lines, *options):
        """The result, with each line's (ns, earliest, latest) or None as `times`."""
        done = cli("annotate", *self.options, "--format", "ns", "--bounds", *options, check=False,
                   stdin="".join(f"{line}\n" for line in lines))
        found = done.stdout.splitlines()
        assert len(found) == len(lines), done.stderr
        assert all(new.endswith(old) for new, old in zip(found, lines))
        done.times = [None if new == old else tuple(map(int, new.split()[:3]))
                      for new, old in zip(found, lines)]
        done.seconds = [time and round((time[0] - START_NS) / 1e9, 3) for time in done.times]
        return done


def near(seconds):
    return ["--near", START_NS + int(seconds * 10**9)]

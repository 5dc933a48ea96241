"""`convert --csv`, and the table reader that it shares with `fit`."""

import csv
import gzip
import io
import random

import pytest

from counters import START_NS, run
from harness import cli

A, B = 123_456_789, 987_654_321
NAMES = "ticks_time_ns,ticks_earliest_ns,ticks_latest_ns"


def convert(counter, table, *options, column="ticks"):
    table = table.encode() if isinstance(table, str) else table
    return run("convert", *counter.options, "--csv", "--column", column, *options, stdin=table)


@pytest.fixture(scope="module")
def times(counter):
    return {key: ",".join(map(str, counter.convert(ticks))) for key, ticks in [("a", A), ("b", B)]}


# Each is the whole output. The input is the same without <n>, <a> and <b>, the added cells.
TABLES = {
    "clean": (",", f"name,ticks<n>\nx,{A}<a>\ny,{B}<b>\n"),
    "one column": (",", f"ticks<n>\n{A}<a>\n{B}<b>\n"),
    "crlf and bom": (",", f"\ufeffticks,name<n>\r\n{A},x<a>\r\n{B},y<b>\r\n"),
    "bom before a quote": (",", f'\ufeff"ticks","name"<n>\n"{A}","x"<a>\n'),
    "cr": (",", f"name,ticks<n>\rx,{A}<a>\ry,{B}<b>\r"),
    "no last line end": (",", f"name,ticks<n>\nx,{A}<a>"),
    "semicolons": (";", f'sep=;\n"size, kB";ticks<n>\n1,5;{A}<a>\n2,5;{B}<b>\n'),
    "tabs": ("\t", f"name\tnote\tticks<n>\n\t\t{A}<a>\nf(a, b)\t\t{B}<b>\n"),
    "spaces and case": (",", f' Name , " TICKS " <n>\n x , {A} <a>\ny, " {B}"<b>\n'),
    "title": (",", f'Ticks of run 7, "new\n\nname,ticks<n>\nx,{A}<a>\n'),
    "blank rows": (",", f"name,ticks<n>\n\nx,{A}<a>\n  \n,\n# pause\ny,{B}<b>\n\n"),
    "header as a comment": (",", f"# ticks,name<n>\n{A},x<a>\n"),
    "hex": (",", f"ticks<n>\n{A:#x}<a>\n0X{B:X}<b>\n"),
    "whole floats": (",", f"ticks<n>\n{A}.0<a>\n"),
    "numpy.savetxt": (",", f"# ticks<n>\n{A:.18e}<a>\n{B:.8E}<b>\n"),
    "quoted text": (",", f'name,ticks<n>\n"a,""b""\r\n\n7,8",{A}<a>\n5" disk,{B}<b>\n'),
    "joined files": (",", f"ticks,name<n>\n{A},x<a>\n\ufeffticks,name<n>\n{B},y<b>\n"),
    "separator after each row": (",", f"name,ticks<n>\nx,{A}<a>,\ny,{B}<b>,\n"),
    "exact case wins": (",", f"Ticks,ticks<n>\n1,{A}<a>\n"),
    "any bytes": (",", f"name,ticks<n>\n\x1b[1m\0葫,{A}<a>\n"),
}


@pytest.mark.parametrize("separator, table", TABLES.values(), ids=TABLES)
def test_times_are_added_and_every_other_byte_is_kept(counter, times, separator, table):
    given = expected = table
    for key, cells in dict(times, n=NAMES).items():
        given = given.replace(f"<{key}>", "")
        expected = expected.replace(f"<{key}>", f",{cells}".replace(",", separator))
    done = convert(counter, given)
    assert (done.returncode, done.stderr, done.stdout.decode()) == (0, "", expected)


def test_a_short_row_is_filled_so_that_times_stand_under_their_names(counter, times):
    done = convert(counter, f"ticks,name,note\n{A},x\n")
    assert done.stdout.decode().splitlines()[1] == f"{A},x,,{times['a']}"


@pytest.mark.parametrize("row, cause", [
    ("x,1.8E+18", "spreadsheet"),
    ("x,1.23457E+08", "spreadsheet"),
    ("x,1.234567895E+08", "spreadsheet"),
    ("x,1.799999999999999744e+18", "spreadsheet"),
    ("x,n/a", "not a number"),
    ('x,"123,456,789"', "separator"),
    ("x,123456789,000", "this row: 3, and in the header: 2"),
    ("x,123456789,", "this row: 3, and in the header: 2"),
    ("x,99999999999999", "out of range"),
])
def test_a_bad_value_is_named_with_its_line_and_gets_no_time(counter, times, row, cause):
    done = convert(counter, f'title\nname,ticks\n"two\nlines",{A}\n{row}\ny,{B}\n')
    assert done.returncode == 1
    assert "line 5" in done.stderr and cause in done.stderr
    assert done.stdout.decode().endswith(f"\n{row},,,\ny,{B},{times['b']}\n")


@pytest.mark.parametrize("table, cause", [
    ("", "is empty"),
    ("Report\nname;cycles\nx;1\n", "no column 'ticks'; the nearest to a header row is line 2"),
    ("ticks,ticks\n1,2\n", "more than one column"),
    (f'name,ticks\n"x,{A}\ny,{B}\n', "line 2: a quote"),
    (f'name,ticks\n"x,{A}\n"y",{B}\n', "line 2: a quote"),
    (f"ticks,{NAMES}\n", "already has a column"),
    ("ticks\n1\n".encode("utf-16"), "UTF-16"),
])
def test_a_table_that_cannot_be_read_leaves_no_output(counter, tmp_path, table, cause):
    done = convert(counter, table, "--output", tmp_path / "out.csv")
    assert done.returncode == 1 and cause in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_two_columns_convert_one_after_the_other(counter, times):
    first = convert(counter, f'"start, ticks",end\n{A},{B}\n', column="start, ticks")
    second = convert(counter, first.stdout, "--format", "iso", column="end")
    [row] = csv.DictReader(io.StringIO(second.stdout.decode()))
    assert row["start, ticks_time_ns"] == times["a"].split(",")[0]
    assert row["end_earliest"] < row["end_time"] < row["end_latest"]
    assert row["end_time"].startswith("2027-01-15T08:00:19.754")


def test_near_places_the_first_row_and_the_rest_follow_across_wraps(wrapping):
    ticks = range(20_000_000, 150_000_000, 3_000_000)
    table = "ticks\n" + "".join(f"{value % 2**24}\n" for value in ticks)
    assert "--near" in convert(wrapping, table).stderr
    done = convert(wrapping, table, "--near", wrapping.true_ns(ticks[0]))
    rows = [list(map(int, line.split(b","))) for line in done.stdout.splitlines()[1:]]
    assert len(rows) == len(ticks)
    assert all(row[2] <= wrapping.true_ns(value) <= row[3] for row, value in zip(rows, ticks))


@pytest.mark.parametrize("seconds, options, placed", [
    ([50, 53, 52, 59, 58, 65], [], 6),
    ([50, 53, 48, 54, 47], [], 2),
    ([50, 56, 62, 68, 63, 69], [], 4),
    ([50, 56, 62, 74, 80], ["--order", "stream"], 5),
    ([57, 43, 56, 44], ["--order", "any"], 4),
], ids=["nearly sorted", "unsorted", "unsorted and long", "a long gap", "shuffled"])
def test_a_row_out_of_order_never_slips_a_wrap(wrapping, seconds, options, placed):
    table = "ticks\n" + "".join(f"{second * 10**6 % 2**24}\n" for second in seconds)
    done = convert(wrapping, table, "--near", wrapping.true_ns(50 * 10**6), *options)
    times = [line.split(b",")[1] for line in done.stdout.splitlines()[1:]]
    assert [round((int(ns) - START_NS) / 1e9) for ns in times if ns] == seconds[:placed]
    assert ("--order" in done.stderr) == (placed < len(seconds)) == done.returncode


def test_a_column_whose_last_digits_became_zeros_is_refused(tmp_path):
    readings = "".join(f"{ns - 200},{ns},{ns + 200}\n"
                       for ns in range(START_NS, START_NS + 10**10, 10**9))
    cli("fit", "--device", "dev", "--hz", 10**9, "--output", tmp_path / "cal",
        stdin="before_ns,ticks,after_ns\n" + readings)

    def convert_values(values):
        return cli("convert", "--file", tmp_path / "cal", "--column", "t", "-o", tmp_path / "out",
                   stdin="t\n" + "".join(f"{value}\n" for value in values), check=False)

    ticks = [START_NS + 10**9 + 12_345_677 * index**2 for index in range(20)]
    done = convert_values(round(value, -4) for value in ticks)
    assert done.returncode == 1 and "spreadsheet" in done.stderr
    assert not (tmp_path / "out").exists()
    assert convert_values(ticks).returncode == 0
    assert convert_values(range(ticks[0], ticks[1], 30_000)).returncode == 0


@pytest.mark.parametrize("seed, separator", [(1, ","), (2, ";"), (3, "\t")])
def test_random_gzipped_tables_read_as_python_reads_them(counter, seed, separator):
    rng = random.Random(seed)

    def text():
        return "".join(rng.choices('ab7 ,;\t"\n\ré', k=rng.randrange(12)))

    rows = [[text(), str(rng.randrange(A, B)), text()] for _ in range(20_000)]
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows(
        [["a", "ticks", "b"], *rows])
    done = convert(counter, gzip.compress(table.getvalue().encode(), 1))
    assert done.returncode == 0, done.stderr
    found = list(csv.reader(io.StringIO(done.stdout.decode(), newline=""), delimiter=separator))[1:]
    assert [row[:3] for row in found] == rows
    assert all(int(row[4]) <= counter.true_ns(int(row[1])) <= int(row[5]) for row in found)


def test_fit_reads_saved_readings_as_it_reads_clean_ones(counter, times, tmp_path):
    rows = [line.split(",") for line in counter.readings.splitlines()[1:]]
    saved = '\ufeffBench 3\r\n\r\n"Ticks"; After_NS; note; Before NS\r\n' + "".join(
        f'{int(ticks):#x}; "{after}"; a, b; {before}\r\n' for before, ticks, after in rows)
    (tmp_path / "saved.csv").write_bytes(saved.encode())
    fit = ["fit", "--device", "dev", "--hz", counter.hz, "--output", tmp_path / "cal"]
    assert run(*fit, tmp_path / "saved.csv").returncode == 0
    done = run("convert", "--file", tmp_path / "cal", "--bounds", A)
    assert done.stdout.decode().split() == times["a"].split(",")

    (tmp_path / "rounded.csv").write_text(counter.readings.replace(rows[2][0], "1.8E+18"))
    done = run(*fit, tmp_path / "rounded.csv")
    assert done.returncode == 1
    assert "line 4, column before_ns: '1.8E+18': a spreadsheet" in done.stderr

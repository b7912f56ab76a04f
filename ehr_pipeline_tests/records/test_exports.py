"""An export as people save it gives the clean one's records, or a message with the file, line and cause."""

import csv
import gzip
import re
import shutil

import pytest

from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.snapshots import Snapshots, build_snapshots
from ehr_pipeline.records.tiers import choose_sizes, cut_tier
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.conftest import TINY


def saved(folder, rows=lambda rows: rows, encoding="utf-8", **dialect):
    folder.mkdir(parents=True)
    for table in TINY.iterdir():
        with (
            table.open(encoding="utf-8") as source,
            (folder / table.name).open("w", encoding=encoding, newline="") as to,
        ):
            csv.writer(to, **dialect).writerows(rows(list(csv.reader(source))))
    return folder


def each_value(change):
    return lambda rows: [[change(value) for value in row] for row in rows]


def zipped(folder):
    saved(folder / "output" / "csv")
    return folder.with_name(shutil.make_archive(str(folder), "zip", folder).rpartition("/")[2])


def gzipped(folder):
    for path in list(saved(folder).iterdir()):
        path.with_name(f"{path.name.upper()}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return folder


def as_synthea_writes_it(folder):
    """The tiny export, with the columns that only Synthea's own patients.csv has."""
    patients = shutil.copytree(TINY, folder) / "patients.csv"
    header, *rows = patients.read_text(encoding="utf-8").splitlines()
    lines = [f"{header},SSN,DRIVERS,PASSPORT", *(f"{row},,," for row in rows)]
    patients.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


WAYS = {
    "Synthea's own columns": as_synthea_writes_it,
    "mark and CRLF": lambda to: saved(to, encoding="utf-8-sig"),
    "Windows-1252": lambda to: saved(to, encoding="cp1252"),
    "UTF-16 with tabs": lambda to: saved(to, encoding="utf-16", delimiter="\t"),
    "decimal commas": lambda to: saved(to, each_value(lambda v: re.sub(r"^(\d+)\.(\d)$", r"\1,\2", v)), delimiter=";"),
    "codes with thousands": lambda to: saved(to, each_value(lambda v: f"{int(v):,}" if v.isdigit() else v)),
    "padded with NUL": lambda to: saved(to, each_value(lambda v: f"{v}\0")),
    "all quoted": lambda to: saved(to, quoting=csv.QUOTE_ALL),
    "other order": lambda to: saved(to, lambda rows: [row[::-1] for row in [rows[0], *rows[:0:-1]]]),
    "lower case, extra column": lambda to: saved(
        to, lambda r: [[*map(str.lower, r[0]), "note"], *([*x, "n"] for x in r[1:])]
    ),
    "title and empty rows": lambda to: saved(to, lambda r: [["My export"], [], r[0], [""] * len(r[0]), *r[1:], []]),
    "US dates": lambda to: saved(to, each_value(lambda v: re.sub(r"^(\d{4})-0?(\d+)-(\d\d)$", r"\2/\3/\1", v))),
    "German dates": lambda to: saved(to, each_value(lambda v: re.sub(r"^(\d{4})-(\d+)-(\d\d)$", r"\3.\2.\1", v))),
    "parent of csv": lambda to: saved(to / "csv").parent,
    "zip": zipped,
    "gzip": gzipped,
}


@pytest.mark.parametrize("way", WAYS)
def test_another_way_of_saving_gives_the_same_records(way, tmp_path, tiny_tier):
    workspace = Workspace(tmp_path / "home")
    assert cut_tier(workspace, ingest(workspace, WAYS[way](tmp_path / "export")), 4).digest == tiny_tier.digest


@pytest.mark.parametrize(
    ("table", "old", "new", "told"),
    [
        ("patients", "BIRTHDATE", "BORN", "patients.csv, line 1: the header has no BIRTHDATE"),
        ("patients", "1950-07-01", "1950-13-45", "patients.csv, line 3: BIRTHDATE '1950-13-45'"),
        ("patients", "1950-07-01", "7/1/1950", "line 3: BIRTHDATE '7/1/1950' can be read day first or month first"),
        ("conditions", "49436004", "1.23E+14", "conditions.csv, line 8: CODE '1.23E+14' is a code that a spreadsheet"),
        ("conditions", "49436004", "#VALUE!", "conditions.csv, line 8: CODE '#VALUE!' is a code that a spreadsheet"),
        ("conditions", "p-ben,e-ben2", "p-nobody,e-ben2", "line 8: PATIENT 'p-nobody' is not in the patients table"),
        ("observations", ",7.5,", ",high,", "observations.csv, line 3: VALUE 'high' is not a number"),
        ("observations", "QALY,24.0,a,numeric\n", "QA", "observations.csv, line 12: the row has 5 fields"),
    ],
)
def test_bad_input_is_located_and_leaves_nothing_behind(tmp_path, table, old, new, told):
    path = as_synthea_writes_it(tmp_path / "export") / f"{table}.csv"
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(EhrError, match=re.escape(told)):
        ingest(Workspace(tmp_path / "home"), path.parent)
    assert list((tmp_path / "home" / "stores").iterdir()) == []


def test_a_missing_table_is_named(tmp_path):
    (as_synthea_writes_it(tmp_path / "export") / "procedures.csv").unlink()
    with pytest.raises(EhrError, match=r"has no procedures\.csv"):
        ingest(Workspace(tmp_path / "home"), tmp_path / "export")


def test_a_tier_is_never_larger_than_the_data():
    assert choose_sizes([], 2_500) == (
        [200, 2_000],
        ["The data has 2,500 patients, too few for a tier of 20,000: left out."],
    )
    assert choose_sizes([], 59)[0] == choose_sizes(["all"], 59)[0] == [59]
    with pytest.raises(EhrError, match="larger than the data"):
        choose_sizes([200], 59)


@pytest.mark.parametrize(
    ("text", "patient"),
    [
        ("How old is ben303 O'Hara404?", "p-ben"),
        ("What does María José Cruz take?", "p-cruz"),
        ("Allergies of p-ada?", "p-ada"),
        ("Is Ada101 Marsh808 well?", None),
        ("Is Ada101 Stone202 older than Dov707 Marsh808?", None),
    ],
)
def test_a_patient_is_found_from_the_text_alone(tiny_workspace, tiny_tier, text, patient):
    snapshots = Snapshots(build_snapshots(tiny_workspace, tiny_tier))
    assert snapshots.find(text) == patient
    assert [row["description"] for row in snapshots.read("p-ada")["allergies"]] == ["Penicillin V"]

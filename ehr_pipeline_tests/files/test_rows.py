"""A user's own table gives the same rows however it was saved, or an error with its line."""

import csv
import gzip
import io
import unicodedata
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ehr_pipeline.files import rows as rows_module
from ehr_pipeline.files.rows import read_rows
from ehr_pipeline.workspace.errors import EhrError

CLEAN = 'question,answer,patient_id\n"Is José’s HbA1c, in %, high?",7.5,p1\nWho?,,p2\n'
ROWS = [
    {"question": "Is José’s HbA1c, in %, high?", "answer": "7.5", "patient_id": "p1"},
    {"question": "Who?", "answer": "", "patient_id": "p2"},
]


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="mine.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rows(tmp_path / name, {"question", "answer"})

    return read


SAME = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.txt": CLEAN.encode("utf-16"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "separate accents.csv": unicodedata.normalize("NFD", CLEAN),
    "no last line end.csv": CLEAN.rstrip(),
    "semicolons.csv": "Question;ANSWER;Patient ID\nIs José’s HbA1c, in %, high?;7.5;p1\nWho?;;p2\n",
    "comma in a name.csv": "Question;Answer;Patient, ID\nIs José’s HbA1c, in %, high?;7.5;p1\nWho?;;p2\n",
    "tabs.tsv": "patientId\tanswer\tquestion\np1\t7.5\tIs José’s HbA1c, in %, high?\np2\t\tWho?\n",
    "spaces.csv": 'question , answer, patient-id\n "Is José’s HbA1c, in %, high?", 7.5 , p1\nWho?, , p2\n',
    "unnamed column.csv": CLEAN.replace("\n", ",\n"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "unpacked by a browser.csv.gz": CLEAN,
    "mac.zip": zipped({"mine/": "", "mine/a.csv": CLEAN, "__MACOSX/mine/._a.csv": "x"}),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_rows(read, name):
    assert read(SAME[name], name) == list(zip((2, 3), ROWS, strict=True))


def test_lines_count_titles_empty_rows_and_breaks_inside_a_field(read):
    text = 'sep=,\nOur "best questions\n\nquestion,answer\n"One\nor two?",1\n,\n  \nThree?,3\n,,,\n'
    assert read(text) == [(5, {"question": "One\nor two?", "answer": "1"}), (9, {"question": "Three?", "answer": "3"})]


def test_a_windows_accent_is_read_after_megabytes_of_plain_text(read):
    text = "question,answer\n" + f"{'x' * 200_000},1\n" * 12 + "Who?,José\n"
    assert read(text.encode("cp1252"))[-1] == (14, {"question": "Who?", "answer": "José"})


@pytest.mark.parametrize("between", [0, 12])
def test_two_encodings_in_one_file_are_refused_however_far_apart(read, between):
    text = "question,answer\nWho?,José\n" + f"{'x' * 200_000},1\n" * between
    with pytest.raises(EhrError, match=f"line {between + 3}: this is not text in one encoding"):
        read(text.encode() + "Who?,José\n".encode("cp1252"))


def test_utf_16_is_read_across_chunks(read):
    text = "question,answer\n" + f"{'é' * 999},1\n" * 1200
    assert [row for _, row in read(text.encode("utf-16"))] == [{"question": "é" * 999, "answer": "1"}] * 1200


REFUSED = {
    "empty.csv": ("", "line 1: the file is empty"),
    "column.csv": ("Title\nquestion,reply\nWho?,Ada\n", "line 2: the header has no answer column"),
    "twice.csv": ("question,answer,Answer\n", "line 1: two columns are named answer"),
    "short.csv": (CLEAN + "Wh", "line 4: the row has 1 fields and the header 3"),
    "long.csv": (CLEAN + "Who, then?,Ada,p1\n", "line 4: the row has 4 fields"),
    "quote.csv": (CLEAN + 'Who?,Ada,"p\n1', "line 4: a quoted field does not end"),
    "bytes.csv": (CLEAN.encode() + b"Who?,\x81\xff,p1\n", "line 4: this is not text in one encoding"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-9], "cut short or damaged"),
    "cut.zip": (zipped({"a.csv": CLEAN})[:-30], "not a whole zip"),
    "two.zip": (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files"),
    "book.xlsx": (zipped({"xl/workbook.xml": ""}), "cannot be read as a workbook"),
    "book.ods": (zipped({"content.xml": ""}), "Save its sheet as CSV"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_named_with_its_cause(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(EhrError, match=f"{name}.*{cause}"):
        read(content, name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(EhrError, match=r"There is no file .*lost\.csv"):
        read_rows(tmp_path / "lost.csv", {"question"})


@pytest.mark.parametrize("name", ["large.csv.gz", "large.zip"])
def test_an_archive_that_unpacks_past_the_limit_is_refused(read, monkeypatch, name):
    monkeypatch.setattr(rows_module, "LARGEST", 2_000_000)
    content = CLEAN.encode() + b"\n" * 2_000_000
    with pytest.raises(EhrError, match="more than the limit of 2 MB"):
        read(zipped({"a.csv": content}) if name.endswith("zip") else gzip.compress(content), name)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(st.tuples(*[st.text("ab1 ,;|\t\"'\néñ’µЖ肠✅")] * 2), max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, table, separator, encoding):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows([("question", "answer"), *table])
    expected = [{"question": a.strip(), "answer": b.strip()} for a, b in table if (a + b).strip()]
    assert [row for _, row in read_rows(path, {"question", "answer"})] == expected

"""Publishers' files as they really come, each made from an invented one in `sources/`."""

import shutil
from pathlib import Path

import pytest

from ehr_pipeline.records import engine
from ehr_pipeline.suites.biomed.readers import files, raw_tables
from ehr_pipeline.suites.biomed.readers.layouts import RAW
from ehr_pipeline.workspace.errors import EhrError

SOURCES = Path(__file__).parent / "sources"
TABLES = [each for each in files.find(SOURCES) if each.fields]
COMMENTS = '# Data version: 2026-09, the "second\n# DGIdb version:\tv.5.0.13\n'
DGIDB = (
    "gene_claim_name\tgene_name\tdrug_name\tinteraction_types\tevidence_score\n"
    "COX-1\tPTGS1\tASPIRIN\tinhibitor\t1\n"
    "COX-2\tPTGS2\tNAPROXEN\n"
    "Orphan\tNULL\tASPIRIN\tinhibitor\tNULL\n"
    "VKOR\tVKORC1\tWARFARIN\tNULL\t2\n"
)


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).write_text(text, encoding=encoding)
    [found] = files.find(folder)
    return found


def read(found):
    with engine.connect() as db:
        db.execute(RAW)
        notes = raw_tables.load(db, found)
        return [row for table in found.layout.rows for row in db.execute(f"FROM {table}").fetchall()], notes


def test_dgidbs_current_file_is_read_and_its_mended_rows_are_counted(tmp_path):
    rows, [note] = read(saved(tmp_path, "interactions.tsv", COMMENTS + DGIDB))
    assert rows == [
        ("ASPIRIN", "PTGS1", "inhibitor", "dgidb", True),
        ("NAPROXEN", "PTGS2", None, "dgidb", True),
        ("WARFARIN", "VKORC1", None, "dgidb", True),
    ]
    assert "interactions.tsv, 1 are short and 2 hold NULL" in note


@pytest.mark.parametrize("clean", TABLES, ids=lambda found: found.name)
def test_every_table_is_read_through_comments_short_rows_and_nulls(clean, tmp_path):
    expected, notes = read(clean)
    assert expected and not notes
    nulls = clean.separator.join(["NULL"] * len(clean.fields))
    text = f"{COMMENTS}\n{clean.file.path.read_text()}{nulls}\n\\N\n# The end\n"
    rows, [note] = read(saved(tmp_path, clean.name, text))
    assert rows[: len(expected)] == expected and "1 are short and 2 hold NULL" in note
    assert all(value in (None, []) for row in rows[len(expected) :] for value in row)


def test_na_stays_where_it_is_a_real_value(tmp_path):
    text = "DRUG_NAME\tGENE\tSWISSPROT\tACTION_TYPE\noseltamivir\tNA\tNRAM_I34A1\tINHIBITOR\n"
    assert read(saved(tmp_path, "targets.tsv", text)) == (
        [("oseltamivir", "NA", "inhibitor", "drugcentral", False)],
        [],
    )


def test_a_file_that_ends_in_mid_row_is_not_taken_for_one_with_a_short_row(tmp_path):
    with pytest.raises(EhrError, match=r"interactions\.tsv is cut short"):
        read(saved(tmp_path, "interactions.tsv", DGIDB + "COX-2\tPTG"))


def test_a_file_in_utf_16_with_a_title_is_read(tmp_path):
    assert len(read(saved(tmp_path, "interactions.tsv", f"Drugs and genes\n\n{DGIDB}", "utf-16"))[0]) == 3


def test_quotes_in_a_file_with_no_header_are_text_unless_every_field_has_them(tmp_path):
    assert read(saved(tmp_path, "drug_names.tsv", '"CID100000001"\t"metformin"\n'))[0] == [(1, "metformin")]
    assert read(saved(tmp_path, "drug_names.tsv", 'CID100000001\t"x" acid\n'))[0] == [(1, '"x" acid')]


def test_a_file_with_no_rows_is_named(tmp_path):
    assert read(saved(tmp_path, "interactions.tsv", DGIDB.splitlines()[0]))[1][0].startswith(
        "interactions.tsv gives no"
    )


def test_the_annotations_are_known_by_their_new_name_too(tmp_path):
    old = SOURCES / "pathways/goa_human.gaf"
    assert ("PTGS2", "GO:1") in read(saved(tmp_path, "HUMAN-uniprot.gaf", old.read_text()))[0]


def test_a_file_that_is_not_recognised_is_named(tmp_path):
    (tmp_path / "dgidb").mkdir()
    for name in ("dgidb/genes.tsv", "drugs.xlsx", "SHA256SUMS", ".DS_Store"):
        (tmp_path / name).write_text("a\tb\n")
    with pytest.raises(EhrError, match=r"holds none.*not read: dgidb/genes\.tsv, drugs\.xlsx\. "):
        files.find(tmp_path)
    shutil.copy(SOURCES / "drugs/interactions.tsv", tmp_path)
    assert "not read: dgidb/genes.tsv, drugs.xlsx. " in files.unrecognised(tmp_path, files.find(tmp_path))
    assert files.unrecognised(SOURCES, files.find(SOURCES)) is None

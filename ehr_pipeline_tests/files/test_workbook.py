from datetime import datetime, time

import openpyxl
import pytest

from ehr_pipeline.files.rows import read_rows
from ehr_pipeline.workspace.errors import EhrError

CELLS = [
    (0.055, "0.0%", "5.5%"),
    (0.055, "0%", "5.5%"),
    (0.07, "0.00%", "7.00%"),
    (48291, "0000000", "0048291"),
    ("0048291", "@", "0048291"),
    (0.1 + 0.2, "General", "0.3"),
    (1200, "#,##0", "1200"),
    (-250, "0.00;[Red](0.00)", "-250.00"),
    (2.2, '0.0" days"', "2.2 days"),
    (0.00001, "General", "0.00001"),
    (12345678901234567, "General", "1.23456789012346E+16"),
    (datetime(2020, 3, 4), "mm-dd-yy", "2020-03-04"),
    (datetime(2020, 3, 4, 8, 30), "m/d/yy h:mm", "2020-03-04 08:30"),
    (datetime(2027, 5, 10), "d-mmm", "10-May"),
    (datetime(2021, 3, 1), "mmm-yy", "Mar-2021"),
    (time(8, 30), "h:mm", "08:30"),
    (True, "General", "True"),
    (" Cafe\u0301\u00a0Road ", "General", "Café Road"),
]


def saved(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book, tmp_path / "Questions.XLSX"


def test_each_cell_is_read_as_it_was_typed(tmp_path):
    book, path = saved(tmp_path, Ward=[["Question", "Answer"], *(["?", value] for value, _, _ in CELLS)])
    for line, (_, shape, _) in enumerate(CELLS, 2):
        book["Ward"].cell(line, 2).number_format = shape
    book.save(path)
    assert [row["answer"] for _, row in read_rows(path, {"question"})] == [text for _, _, text in CELLS]


def test_the_table_is_found_under_a_title_and_a_merged_cell_counts_in_each_row(tmp_path):
    rows = [["Ward 5"], [], [None, "Category", "Question"], [None, "labs", "A?"], [None, None, "B?"]]
    book, path = saved(tmp_path, Notes=[["Write one question to a row."]], Ward=rows)
    book["Ward"].merge_cells("B4:B6")
    book.save(path)
    expected = [(4, {"category": "labs", "question": "A?"}), (5, {"category": "labs", "question": "B?"})]
    assert read_rows(path, {"question"}) == expected


def test_no_sheet_of_questions_is_dropped_in_silence(tmp_path):
    book, path = saved(tmp_path, Ward=[["question"], ["A?"]], Clinic=[["question"], ["B?"]])
    book.save(path)
    with pytest.raises(EhrError, match="on the sheets Ward, Clinic"):
        read_rows(path, {"question"})
    with pytest.raises(EhrError, match="no sheet has a header with term"):
        read_rows(path, {"term"})
    book["Ward"].sheet_state = "hidden"
    book.save(path)
    assert read_rows(path, {"question"}) == [(2, {"question": "B?"})]

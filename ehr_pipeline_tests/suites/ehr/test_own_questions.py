import pytest

from ehr_pipeline.questions.own import Entry, EntryError
from ehr_pipeline.suites.ehr.own_questions import run_gold

ENTRY = Entry("own.csv, line 2", {})


@pytest.mark.parametrize(
    ("sql", "told"),
    [
        ("SELECT extract(year FROM age(birth_date)) FROM patients WHERE id = 'p-ada'", "reads the clock"),
        ("SELECT count(*) FROM encounters WHERE start > current_date - 365", "reads the clock"),
        ("SELECT id FROM patients ORDER BY gender LIMIT 1", "cuts rows that tie"),
    ],
)
def test_gold_that_depends_on_the_day_or_on_chance_is_refused(tiny_stores, sql, told):
    with pytest.raises(EntryError, match=f"own.csv, line 2: .*{told}"):
        run_gold(ENTRY, tiny_stores, sql)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT age(as_of, birth_date) > INTERVAL '1 year' FROM patients WHERE id = 'p-ada'", [[True]]),
        ("SELECT id FROM patients ORDER BY gender, id LIMIT 1;", [["p-ada"]]),
        ("SELECT gender FROM patients ORDER BY gender LIMIT 1", [["F"]]),
        ("SELECT id FROM patients WHERE false ORDER BY gender LIMIT 1", []),
    ],
)
def test_gold_with_one_result_is_run(tiny_stores, sql, rows):
    assert run_gold(ENTRY, tiny_stores, sql)["rows"] == rows

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.approaches.masking import masked
from ehr_pipeline.workspace.settings.tables import Example


@pytest.mark.parametrize(
    ("question", "query", "shown"),
    [
        (
            "When did patient 3 last get warfarin?",
            "SELECT day FROM doses WHERE patient = 3 AND drug LIKE '%Warfarin%' AND status = 'G' LIMIT 3",
            "When did patient <value 2> last get <value 1>? "
            "SELECT day FROM doses WHERE patient = <value 2> AND drug LIKE '%<value 1>%' AND status = 'G' LIMIT 3",
        ),
        (
            "What is Ada O'Neil's weight?",
            "SELECT kg FROM weights WHERE name = 'ADA O''NEIL' OR mrn = 'P0012345'",
            "What is <value 3> <value 2>'s weight? "
            "SELECT kg FROM weights WHERE name = '<value 3> <value 2>' OR mrn = '<value 1>'",
        ),
        (
            "Does Patient Lund have asthma?",
            "find(query='Lund')\nconditions(patient_id='5f3a9c21-77d0', name='asthma')",
            "Does <value 2> <value 4> have <value 3>? "
            "find(query='<value 4>')\nconditions(patient_id='<value 1>', name='<value 3>')",
        ),
    ],
)
def test_whom_an_example_is_about_and_what_it_asks_are_hidden_and_its_conventions_stay(question, query, shown):
    found = masked(Example(question=question, query=query))
    assert _unnumbered(f"{found.question} {found.query}") == _unnumbered(shown)
    assert masked(found) == found


def _unnumbered(text):
    return re.sub(r"(?:<value \d> ?)+", "_", text)


@given(st.from_regex(r"Z[a-zé]{3,8}[0-9]{0,3}", fullmatch=True), st.integers(10_000, 10**9), st.booleans())
def test_no_name_or_id_is_left(name, number, is_in_query):
    query = f"SELECT 1 FROM t WHERE id IN ({number})" + f" AND upper(name) = '{name.upper()}'" * is_in_query
    found = masked(Example(question=f"{name} has how many stays?", query=query))
    shown = f"{found.question} {found.query}".lower()
    assert name.lower() not in shown and str(number) not in shown

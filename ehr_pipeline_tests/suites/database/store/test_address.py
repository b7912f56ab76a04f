"""The URL of a user's server, as PostgreSQL's own client reads it."""

from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from ehr_pipeline.suites.database.store.address import Address


def test_a_plus_in_a_name_stays_and_a_space_in_an_option_stays():
    address = Address.parse("postgresql://app+reader:secret@localhost/icu+ed?options=-c%20a%2Bb", "url", Path())
    assert conninfo_to_dict(address.url) == {
        "user": "app+reader",
        "host": "localhost",
        "dbname": "icu+ed",
        "options": "-c a+b",
    }

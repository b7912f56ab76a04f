"""The `records.json` and `tier.json` of earlier releases."""

import json
from datetime import date

import pytest

from ehr_pipeline.records.ingest import Records
from ehr_pipeline.records.tiers import Tier, cut_tier
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace

FIRST = {"as_of": "2024-01-31", "rows": {"patients": 4}}
SECOND = FIRST | {"extended": True, "shifted_dates": True, "code_systems": {}, "encounter_classes": ["icu"]}


@pytest.mark.parametrize("saved", [FIRST, SECOND])
def test_an_earlier_tier_opens_but_takes_no_query(tmp_path, saved):
    (tmp_path / "tier.json").write_text(json.dumps(saved | {"size": 4, "digest": "abc"}))
    tier = Tier.open(tmp_path)
    assert (tier.digest, tier.as_of, tier.shifted_dates) == ("abc", date(2024, 1, 31), saved is SECOND)
    with pytest.raises(EhrError, match="Run `ehr build`"):
        tier.check_schema()


def test_the_first_releases_records_open_but_give_no_tier(tmp_path):
    (tmp_path / "records.json").write_text(json.dumps(FIRST))
    records = Records.open(tmp_path)
    assert (records.format, records.patients, records.profile.lines()) == ("synthea", 4, [])
    with pytest.raises(EhrError, match="Give --data its new place"):
        cut_tier(Workspace(tmp_path / "home"), records, 4)

"""Finding a node of the knowledge graphs by its key or its name."""

from types import SimpleNamespace

from ehr_pipeline.suites.biomed.tools.lookup import node


class TwoPatients:
    def query(self, text):
        return [{"key": "10001", "name": None}, {"key": "10002", "name": "Ada Lee"}]


def test_a_patient_with_no_name_is_found_by_id_and_hides_nobody():
    knowledge = SimpleNamespace(graph=TwoPatients())
    assert node(knowledge, "Patient", "10001", "id") == "10001"
    assert node(knowledge, "Patient", "ada lee", "id") == "10002"

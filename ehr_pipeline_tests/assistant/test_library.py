import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from ehr_pipeline.assistant import files
from ehr_pipeline.stores.vectors.fusion import reciprocal_ranks
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.conftest import SHARED

Image = pytest.importorskip("PIL.Image")
CHEST = "A woman had cough and fever. She took warfarin 5 mg daily. It was stopped.\n\nThe sputum showed pneumonia."
ANKLE = "A man had an ankle sprain. There was no fracture and no fever."


def finding(kind, name, evidence, **more):
    return {"kind": kind, "name": name, "evidence": evidence, "confidence": 0.9} | more


def test_ingesting_rejects_invented_evidence_survives_a_bad_file_and_repeats_nothing(project, script, assistant):
    (folder := project.folder / "cases").mkdir()
    (folder / "a-broken.pdf").write_text("not a PDF")
    (folder / "chest.md").write_text(CHEST, encoding="utf-16")
    (figure := Figure()).text(0, 0.5, ANKLE)
    figure.savefig(folder / "ankle.pdf")
    script.findings = [
        finding("medication", "warfarin", "warfarin 5 mg daily", dose="5 mg"),
        finding("diagnosis", "pneumonia", "Showed\npneumonia", icd10="J18.9"),
        finding("symptom", "rash", "had a rash"),
    ]
    said = project.ehr("ingest", folder, status=2)
    assert "chest.md: 2 findings, 1 rejected" in said.stdout and "a-broken.pdf: It cannot be decoded" in said.stderr
    before, requests = assistant.library.documents(), len(project.endpoint.requests)
    [chest] = [each for each in before if each.title == "chest"]
    assert [each["evidence"] for each in chest.findings] == ["warfarin 5 mg daily", "showed pneumonia"]
    assert all(CHEST[each["start"] : each["end"]] == each["evidence"] for each in chest.findings)
    assert [assistant.ingest(folder / name) for name in ("chest.md", "ankle.pdf")] == ["unchanged"] * 2
    assert (assistant.library.documents(), len(project.endpoint.requests)) == (before, requests)


def test_retrieval_keeps_to_the_top_case_or_the_patient_and_the_walk_adds_neighbours(project, assistant):
    for name, text, patient in (
        ("chest", CHEST, None),
        ("ankle", ANKLE, None),
        ("own", "Her cough and fever.", "p-ada"),
    ):
        (project.folder / f"{name}.txt").write_text(text)
        assistant.ingest(project.folder / f"{name}.txt", patient)
    found = assistant.retriever.search("cough fever")
    assert [item.text for item in found.items] == [
        "A woman had cough and fever.",
        "She took warfarin 5 mg daily.",
        "It was stopped.",
    ]
    assert len(found.rankings["Text"]) == 1
    assert assistant.retriever.search("metformin").items == []
    assert [item.text for item in assistant.retriever.search("cough", assistant.chart("p-ada")).items] == [
        "Her cough and fever."
    ]
    assert assistant.retriever.search("cough", assistant.chart("p-ben")).items == []


def test_clean_frees_an_older_index_and_keeps_the_live_one(project, assistant):
    indexes = []
    for name, text in (("chest", CHEST), ("ankle", ANKLE)):
        (project.folder / f"{name}.txt").write_text(text)
        assistant.ingest(project.folder / f"{name}.txt")
        indexes.append(assistant.retriever.index())
    project.ehr("clean")
    assert [index.exists() for index in indexes] == [False, True]


def test_fusion_prefers_what_both_rankings_have():
    assert reciprocal_ranks([["a", "b"], ["c", "b"]]) == {"a": 1 / 61, "b": 2 / 62, "c": 1 / 61}


def test_an_image_is_found_by_words_and_dicom_keeps_no_identity(project, assistant):
    import numpy as np
    from pydicom import Dataset, dataset, uid

    scan = Dataset()
    scan.PatientName, scan.PatientID, scan.Modality = "Private^Person", "PRIVATE-1", "CR"
    scan.SOPClassUID, scan.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    scan.file_meta = dataset.FileMetaDataset()
    scan.set_pixel_data((np.arange(256).reshape(16, 16) > 250).astype("uint16") * 900, "MONOCHROME2", 12)
    scan.save_as(project.folder / "Private Person.dcm", enforce_file_format=True)
    Image.new("RGB", (20, 20), "white").save(project.folder / "one.jpg")
    for name in ("Private Person.dcm", "one.jpg"):
        assert assistant.ingest(project.folder / name) == "added"
    assert [[item.text for item in assistant.retriever.search(word).items] for word in ("bright", "dark")] == [
        ["Image: one"],
        ["Image: CR"],
    ]
    assert not any(b"private" in path.read_bytes().lower() for path in (project.home / "library").iterdir())


def test_size_limits(tmp_path, monkeypatch):
    (tmp_path / "long.txt").write_text("word " * 110_000)
    monkeypatch.setattr(files, "MOST_PIXELS", 100)
    Image.new("L", (20, 20)).save(tmp_path / "large.png")
    for name in ("long.txt", "large.png"):
        with pytest.raises(EhrError, match="limit"):
            files.read(tmp_path / name)


def test_a_pdf_at_the_limit_is_read_whole_and_a_longer_one_is_never_cut(tmp_path, monkeypatch):
    whole = "first page\n\nsecond page"
    with PdfPages(path := tmp_path / "two.pdf") as pdf:
        for page in whole.split("\n\n"):
            (figure := Figure()).text(0, 0.5, page)
            pdf.savefig(figure)
    monkeypatch.setattr(files, "MOST_CHARACTERS", len(whole))
    assert files.read(path).text == whole
    for limit in range(len(whole)):
        monkeypatch.setattr(files, "MOST_CHARACTERS", limit)
        with pytest.raises(EhrError, match="characters"):
            files.read(path)


def test_a_pdf_is_measured_unpacked(tmp_path, monkeypatch):
    (figure := Figure()).text(0, 0.5, ANKLE * 500)
    figure.savefig(path := tmp_path / "packed.pdf")
    monkeypatch.setattr(files, "LARGEST_FILE", path.stat().st_size)
    with pytest.raises(EhrError, match="unpack to more than the limit"):
        files.read(path)


@pytest.mark.parametrize("path", sorted(SHARED.glob("biomedical/open/dicom/*.dcm")), ids=lambda path: path.name)
def test_real_dicom_files_give_pixels_or_a_reason(path):
    if path.name in ("MR_truncated.dcm", "test-SR.dcm"):
        with pytest.raises(EhrError):
            files.read(path)
    else:
        assert files.read(path).png.startswith(b"\x89PNG")

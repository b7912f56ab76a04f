"""The reader of FHIR. It reads the patients first, so that it can skip the records of those whom no tier needs."""

import re
from dataclasses import dataclass
from pathlib import Path

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import tidy
from ehr_pipeline.records.readers.fhir import clinical, medications, microbiology, notes, observations, people
from ehr_pipeline.records.readers.fhir.bundles import NO_RESOURCE
from ehr_pipeline.records.readers.fhir.fields import DELETION
from ehr_pipeline.records.readers.fhir.files import ResourceFile
from ehr_pipeline.records.readers.fhir.resources import Resources
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.workspace.errors import EhrError

_QUERIES = {
    "organizations": people.ORGANIZATIONS,
    "providers": people.PROVIDERS,
    "encounters": people.ENCOUNTERS,
    "conditions": clinical.CONDITIONS,
    "medications": medications.MEDICATIONS,
    "observations": observations.OBSERVATIONS,
    "procedures": clinical.PROCEDURES,
    "allergies": clinical.ALLERGIES,
    "notes": notes.NOTES,
    "microbiology": microbiology.MICROBIOLOGY,
}


@dataclass(frozen=True)
class FhirReader:
    export: Path
    found: list[SavedFile]
    format: Format = "fhir"

    @property
    def files(self) -> dict[str, SavedFile]:
        return {f"fhir/{place}": file for place, file in enumerate(self.found)}

    def count_patients(self, reading: Reading) -> int:
        files = [ResourceFile.inspect(file) for file in self.found]
        return self._read_patients(Resources(reading, ["Patient", DELETION]), files)

    def write_tables(self, reading: Reading) -> None:
        files = [ResourceFile.inspect(file) for file in self.found]
        resources = Resources(reading)
        self._read_patients(resources, files)
        tidy.choose_patients(reading, people.PATIENTS)
        resources.skip_patients_not_needed()
        patients = resources.counts["Patient"]
        resources.read([file for file in files if not file.may_hold_patients])
        if resources.counts["Patient"] > patients:
            raise EhrError(
                f"{self.export} has Patient resources deep in a file that is named for another type of resource. "
                "Move them to a file of their own, such as Patient.ndjson."
            )
        resources.settle_others()
        for kind, count in sorted(resources.unread.items()):
            name = kind if re.fullmatch("[A-Z][A-Za-z]+", kind) else NO_RESOURCE
            reading.profile.unread.append(f"{count:,} {name}")
        reading.db.execute(people.HIDE_INVENTED_BIRTHS)
        reading.db.create_function("attachment_text", notes.attachment_text)
        reading.stage("results", observations.RESULTS)
        tidy.write_tables(reading, _QUERIES)

    def _read_patients(self, resources: Resources, files: list[ResourceFile]) -> int:
        resources.read([file for file in files if file.may_hold_patients])
        count = resources.settle_patients() if resources.counts["Patient"] else 0
        if not count:
            raise EhrError(f"{self.export} has no Patient resource, so its records belong to nobody. Export those too.")
        return count

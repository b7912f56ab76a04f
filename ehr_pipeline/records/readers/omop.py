"""The OMOP Common Data Model 5.3 and 5.4, with its vocabulary or with source values alone."""

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import tidy
from ehr_pipeline.records.readers.omop_queries import ANCESTRY, PATIENTS, QUERIES, VOCABULARY
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.readers.table_files import TableReader
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.source_table import Table, table


def _events(name: str, prefix: str, start: str, more: str) -> Table:
    """A table of coded events. `prefix` begins the names of its concept's columns, and `start` those of its date."""
    return table(
        name,
        f"person_id:id {prefix}_concept_id:integer {start}_date:date",
        f"""{start}_datetime:timestamp visit_occurrence_id:id {prefix}_source_value:code
            {prefix}_source_concept_id:integer {more}""",
    )


_PERSON = table(
    "person",
    "person_id:id year_of_birth:integer",
    """month_of_birth:integer day_of_birth:integer birth_datetime:timestamp gender_concept_id:integer
       gender_source_value race_concept_id:integer race_source_value
       ethnicity_concept_id:integer ethnicity_source_value location_id:id""",
)
_VISITS = table(
    "visit_occurrence",
    "visit_occurrence_id:id person_id:id visit_concept_id:integer visit_start_date:date",
    """visit_start_datetime:timestamp visit_end_date:date visit_end_datetime:timestamp provider_id:id care_site_id:id
       visit_source_concept_id:integer visit_type_concept_id:integer""",
)
_SHARED = (
    table("concept", "concept_id:integer concept_name vocabulary_id concept_code"),
    table("concept_ancestor", "ancestor_concept_id:integer descendant_concept_id:integer"),
    table("death", "person_id:id death_date:date", "death_datetime:timestamp"),
    table("location", "location_id:id", "city state"),
    table("care_site", "care_site_id:id", "care_site_name location_id:id"),
    table(
        "provider",
        "provider_id:id",
        "provider_name care_site_id:id gender_concept_id:integer specialty_concept_id:integer specialty_source_value",
    ),
)
_VALUE = (
    "value_as_number:number value_as_concept_id:integer value_source_value unit_concept_id:integer unit_source_value"
)
_RECORDS = {
    _events(
        "condition_occurrence",
        "condition",
        "condition_start",
        "condition_end_date:date condition_type_concept_id:integer condition_status_concept_id:integer",
    ): "conditions",
    _events(
        "drug_exposure",
        "drug",
        "drug_exposure_start",
        """drug_exposure_end_date:date drug_exposure_end_datetime:timestamp verbatim_end_date:date stop_reason
           drug_type_concept_id:integer refills:number days_supply:integer quantity:number dose_unit_source_value sig
           route_concept_id:integer route_source_value""",
    ): "medications",
    _events(
        "procedure_occurrence", "procedure", "procedure", "procedure_end_date:date procedure_end_datetime:timestamp"
    ): "procedures",
    _events(
        "measurement", "measurement", "measurement", f"{_VALUE} operator_concept_id:integer measurement_time"
    ): "observations",
    _events("observation", "observation", "observation", f"{_VALUE} value_as_string"): "observations",
    table(
        "note",
        "person_id:id note_date:date note_text",
        "note_datetime:timestamp note_title note_class_concept_id:integer visit_occurrence_id:id",
    ): "notes",
}
"""Each table of a patient's records, with the table of ours that it fills."""
_UNUSED = ("condition_era", "device_exposure", "drug_era", "episode", "note_nlp", "specimen", "visit_detail")


class OmopReader(TableReader):
    format: Format = "omop"

    def __init__(self, files: list[SavedFile]) -> None:
        super().__init__(files, [_PERSON, _VISITS, *_SHARED, *_RECORDS], _UNUSED)

    def write_tables(self, reading: Reading) -> None:
        self.start(reading)
        self.read(reading, "person", key="person_id")
        self.read(reading, "visit_occurrence", key="visit_occurrence_id")
        for source in _SHARED:
            self.read(reading, source.name)
        reading.stage("vocabulary", VOCABULARY)
        tidy.choose_patients(reading, PATIENTS)
        for source, ours in _RECORDS.items():
            self.read(reading, source.name, patient="person_id", counts_as=ours)
        tidy.write_tables(reading, QUERIES, ANCESTRY)

"""The one pass over an export's files, which leaves a view of each type of resource and the names that each has."""

import json
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from ehr_pipeline.files.encodings import MB
from ehr_pipeline.records import engine
from ehr_pipeline.records.readers.fhir import codings
from ehr_pipeline.records.readers.fhir.bundles import write_lines
from ehr_pipeline.records.readers.fhir.fields import DATES, DELETION, FIELDS, RECORD_TYPES, TYPES
from ehr_pipeline.records.readers.fhir.files import ResourceFile
from ehr_pipeline.records.readers.fhir.macros import MACROS, resolved
from ehr_pipeline.records.readers.fhir.merges import survivors
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.tidy_rules import NOT_NEEDED
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.quoting import sql_string

_LONGEST_LINE = 16 * MB
"""The longest line that DuckDB is told to expect. A file with a longer one is rewritten, which measures its lines."""
_REFERRED_TO = (
    *("Encounter", "Practitioner", "PractitionerRole", "Organization"),
    *("Medication", "Condition", "Specimen", "DocumentReference", "Binary"),
)
_KEYWORDS = ("status", "docStatus", "intent", "doNotPerform", "deceasedBoolean")
_NESTED = [name for name, kind in FIELDS.items() if kind.startswith("STRUCT") and name not in ("subject", "patient")]
"""The fields that are staged as JSON and taken apart when they are used. As columns they would be hundreds."""
_PATIENT = "coalesce(name_in(subject), name_in(patient))"
_ID = "coalesce(id, regexp_extract(fullUrl, '[^:/]+$'))"
_NEWEST = "updated(meta) DESC, try_cast(meta.versionId AS BIGINT) DESC"
_TYPE_IN_URL = f"(?:^|/)({'|'.join(TYPES)})(?:/[^/]*)?$"
_DELETIONS = f"""
    SELECT regexp_extract(regexp_replace(fullUrl, '/_history/.*|[?].*', ''), '{_TYPE_IN_URL}', 1) AS kind,
           url_name(ltrim(fullUrl, '/')) AS known_as, updated(meta) AS deleted
    FROM resources WHERE resourceType = '{DELETION}'"""
_LINKS = """
    SELECT id, each.type AS kind, name_in(each.other) AS other FROM (SELECT id, unnest(link) AS each FROM Patient)"""


class Resources:
    """The resources that have been read so far."""

    def __init__(self, reading: Reading, types: Collection[str] = tuple(TYPES)) -> None:
        self.reading = reading
        self.types = types
        self.unread: Counter[str] = Counter()
        """How many resources of each other type there were."""
        self._parts: list[str] = []
        reading.db.execute(codings.MACROS + MACROS + "CREATE TABLE names_not_needed (known_as VARCHAR)")

    def read(self, files: list[ResourceFile]) -> None:
        """Add the files' resources. A bulk file is read where it lies or, failing that, rewritten as bundles are."""
        slow = [each.file for each in files if not each.is_bulk]
        bulk = [each.file for each in files if each.is_bulk]
        for file in bulk:
            file.check_whole()
        if bulk:
            try:
                odd = self._stage([file.path for file in bulk], _LONGEST_LINE)
            except engine.BadInput:
                odd = {str(file.path) for file in bulk}
            slow += [file for file in bulk if str(file.path) in odd]
        lines = self.reading.scratch / "resources.ndjson"
        others, longest = write_lines(slow, self.reading.export, self.types, lines)
        self.unread += others
        self._stage([lines], max(longest, _LONGEST_LINE))
        lines.unlink()

    def _stage(self, paths: list[Path], longest_line: int) -> set[str]:
        """Stage the files' resources, and return the files that were skipped because a line is not one resource.

        A resource that is not needed is staged with no values, which takes next to no room and keeps the count.
        """
        db, part = self.reading.db, f"resources_{len(self._parts)}"
        columns = ", ".join(f"{name}: '{'JSON' if name in _NESTED else kind}'" for name, kind in FIELDS.items())
        blanked = ", ".join(f"CASE WHEN is_needed THEN {name} END AS {name}" for name in FIELDS)
        export = self.reading.export
        folder = sql_string(f"{export if export.is_dir() else export.parent}/")
        self.reading.stage(
            part,
            f"""SELECT filename,
                       coalesce(source_file, if(filename ^@ {folder}, filename[length({folder}) + 1:], filename))
                           AS source_file,
                       resourceType, is_needed, {blanked} FROM (
                    SELECT *, resourceType IN {list(self.types)} AND NOT (
                               resourceType IN {list(RECORD_TYPES)} AND ({_PATIENT} IN (FROM names_not_needed)) IS TRUE
                           ) AS is_needed
                    FROM read_json([{", ".join(map(engine.exact_path, paths))}], format = 'newline_delimited',
                                   columns = {{resourceType: 'VARCHAR', source_file: 'VARCHAR', {columns}}},
                                   records = true, filename = true, ignore_errors = true, hive_partitioning = false,
                                   maximum_object_size = {longest_line}))""",
        )
        db.execute(f"""CREATE TABLE {part}_odd AS
                       SELECT DISTINCT filename FROM {part} WHERE coalesce(resourceType, 'Bundle') = 'Bundle'""")
        odd = {name for (name,) in db.execute(f"FROM {part}_odd").fetchall()}
        rows = f"{part} ANTI JOIN {part}_odd USING (filename)" if odd else part
        for kind, count in db.execute(
            f"SELECT resourceType, count(*) FROM {rows} WHERE NOT is_needed GROUP BY 1"
        ).fetchall():
            if kind in self.types:
                self.reading.profile.of(TYPES[kind]).leave_out(NOT_NEEDED, count)
            else:
                self.unread[kind] += count
        self._parts.append(f"FROM {rows} WHERE is_needed")
        typed = ", ".join(f"from_json({name}, {sql_string(json.dumps(FIELDS[name]))}) AS {name}" for name in _NESTED)
        db.execute(f"""CREATE OR REPLACE VIEW resources AS
                       SELECT * REPLACE ({typed}) FROM ({" UNION ALL ".join(self._parts)})""")
        return odd

    def settle_patients(self) -> None:
        """Make the view `Patient`. Versions of one patient may differ, but two people may not share an id."""
        self._settle("Patient", f"coalesce({_ID}, identifier[1].value)")
        newest = f"FROM all_Patient QUALIFY rank() OVER (PARTITION BY id ORDER BY {_NEWEST}) = 1"
        self._refuse_shared_id("Patient", newest, "(usual_name(name).last, birthDate, gender)")
        self._index_names(["Patient"])
        self._merge_patients()

    def _merge_patients(self) -> None:
        """Make `merged`, of the patients who live on as another, and let all their names lead to the survivor."""
        db = self.reading.db
        links = db.execute(f"SELECT id, kind, other FROM ({resolved(_LINKS, other='Patient')})").fetchall()
        present = {id_ for (id_,) in db.execute("SELECT id FROM Patient").fetchall()} if links else set()
        db.execute("CREATE TABLE merged (id VARCHAR, survivor VARCHAR)")
        engine.insert(db, "merged", list(survivors(links, present).items()))
        names = f"""SELECT known_as, coalesce(survivor, id) AS id
                    FROM ({_names("all_Patient")}) LEFT JOIN merged USING (id)
                    UNION ALL SELECT id, survivor FROM merged"""
        db.execute(f"CREATE OR REPLACE TABLE names_of_Patient AS {_unshared(names)}")
        self.reading.profile.of("patients").leave_out(
            "that were merged into another", self.reading.count("Patient SEMI JOIN merged USING (id)")
        )

    def skip_patients_not_needed(self) -> None:
        """From now on, the records of the patients whom no tier needs are only counted."""
        self.reading.db.execute("""
            INSERT INTO names_not_needed
            SELECT known_as FROM names_of_Patient WHERE target IN (FROM patients_not_needed)""")

    def settle_others(self) -> None:
        """Make the view of each other type, which for a patient's resources has `patient_id`."""
        self._refuse_misspellings()
        for kind in TYPES:
            if kind not in ("Patient", DELETION):
                self._settle(kind, _ID)
        self._index_names(_REFERRED_TO)
        self._refuse_shared_id("Encounter", "FROM Encounter", "patient_id")

    def _settle(self, kind: str, id_: str) -> None:
        """Make the view of one type of resource. Of several copies or versions of a resource, it has the newest."""
        db = self.reading.db
        words = ", ".join(f"lower(trim({name})) AS {name}" for name in _KEYWORDS)
        rows = f"""SELECT * REPLACE ({id_} AS id, {words}), {_PATIENT} AS patient_id,
                          concat_ws('/', resourceType, {id_}) AS source_row
                   FROM resources WHERE resourceType = '{kind}'"""
        if kind in (*RECORD_TYPES, "Encounter"):
            rows = resolved(rows, patient_id="Patient")
        rows = self._without_deleted(kind, rows)
        db.execute(f"""
            CREATE VIEW all_{kind} AS {rows};
            CREATE TABLE repeated_{kind} AS
                SELECT {id_} AS id FROM resources WHERE resourceType = '{kind}' AND {id_} NOT NULL
                GROUP BY 1 HAVING count(*) > 1""")
        if not self.reading.count(f"repeated_{kind}"):
            db.execute(f'CREATE VIEW "{kind}" AS FROM all_{kind}')
            return
        copies = f"all_{kind} copy SEMI JOIN repeated_{kind} USING (id)"
        content = ", ".join(f"copy.{name}" for name in FIELDS)
        self.reading.stage(
            f"newest_{kind}",
            f"""FROM {copies}
                QUALIFY row_number() OVER (
                    PARTITION BY id, patient_id ORDER BY {_NEWEST}, hash({content}), source_file) = 1""",
        )
        db.execute(f"""CREATE VIEW "{kind}" AS
                       FROM all_{kind} ANTI JOIN repeated_{kind} USING (id) UNION ALL FROM newest_{kind}""")
        if TYPES[kind]:
            older = self.reading.count(copies) - self.reading.count(f"newest_{kind}")
            self.reading.profile.of(TYPES[kind]).leave_out("that are copies or older versions of another", older)

    def _without_deleted(self, kind: str, rows: str) -> str:
        """The rows, without those that a bundle deletes. A resource that is known to be newer was made again."""
        deletions = f"({_DELETIONS}) WHERE kind = '{kind}'"
        if not self.reading.count(deletions):
            return rows
        self.reading.db.execute(f"""
            CREATE TABLE deleted_{kind} AS
            SELECT id FROM ({_names(f"({rows})")}) JOIN (FROM {deletions}) USING (known_as)
            GROUP BY id HAVING (max(updated(meta)) > max(deleted)) IS NOT TRUE""")
        if TYPES[kind]:
            gone = self.reading.count(f"({rows}) SEMI JOIN deleted_{kind} USING (id)")
            self.reading.profile.of(TYPES[kind]).leave_out("that were deleted", gone)
        return f"FROM ({rows}) ANTI JOIN deleted_{kind} USING (id)"

    def _index_names(self, kinds: Iterable[str]) -> None:
        """Make `names_of_TYPE`, which leads from each name of a resource to its id."""
        for kind in kinds:
            self.reading.db.execute(f"CREATE TABLE names_of_{kind} AS {_unshared(_names(f'all_{kind}'))}")

    def _refuse_misspellings(self) -> None:
        """Refuse a type or a date that is not spelled as FHIR demands, which would otherwise be passed over."""
        known = {kind.lower(): kind for kind in TYPES}
        for written in self.unread:
            if meant := known.get(unicodedata.normalize("NFKC", written).strip(" .").lower()):
                raise EhrError(f"{self.reading.export} has the resourceType {written!r}. Write it as {meant!r}.")
        odd = self.reading.db.execute(rf"""
            SELECT source_file, concat_ws('/', resourceType, id),
                   [day FOR day IN [{", ".join(DATES)}] IF NOT regexp_matches(day, '^\s*(\d{{4}}|$)')][1] AS written
            FROM resources WHERE written NOT NULL LIMIT 1""").fetchall()
        if odd:
            raise EhrError("{}, {}: {!r} is not a date of FHIR. Write it like 2024-01-31.".format(*odd[0]))

    def _refuse_shared_id(self, kind: str, rows: str, identity: str) -> None:
        shared = self.reading.db.execute(f"""
            SELECT id FROM ({rows})
            WHERE id NOT NULL GROUP BY id HAVING count(DISTINCT {identity}) > 1 LIMIT 1""").fetchall()
        if shared:
            raise EhrError(
                f"Two different {kind} resources have the id {shared[0][0]!r}, "
                "so records could go to the wrong patient. Give each its own id, or delete one."
            )


def _names(rows: str) -> str:
    """A query for each name by which the resources of a FROM clause can be referred to."""
    return f"""
        SELECT id, meta, unnest(
            [resourceType || '/' || id, id, 'urn:uuid:' || id, url_name(fullUrl)]
            || [each.system || '|' || each.value FOR each IN coalesce(identifier, [])]
            || ['|' || each.value FOR each IN coalesce(identifier, [])]) AS known_as
        FROM {rows}"""


def _unshared(names: str) -> str:
    """A query for the `target` of each name. A name that two resources have, such as an identifier, names neither."""
    return f"""SELECT known_as, min(id) AS target FROM ({names})
               WHERE known_as NOT NULL GROUP BY 1 HAVING min(id) = max(id)"""

"""The one pass over an export's files, which leaves a view of each type of resource and the names that each has."""

import json
import unicodedata
from collections import Counter
from collections.abc import Collection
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
_REFERRED_TO = [
    *("Encounter", "Practitioner", "PractitionerRole", "Organization"),
    *("Medication", "Condition", "Specimen", "DocumentReference", "Binary"),
]
_NESTED = [name for name, kind in FIELDS.items() if kind.startswith("STRUCT") and name not in ("subject", "patient")]
"""The fields that are staged as JSON and taken apart when they are used. As columns they would be hundreds."""
_TYPED = {name: f"from_json({name}, {sql_string(json.dumps(FIELDS[name]))})" for name in _NESTED}
_STAGED = {name: name for name in (*FIELDS, "patient_id")} | {
    "id": f"""coalesce(id, regexp_extract(fullUrl, '[^:/]+$'),
                       CASE WHEN resourceType = 'Patient' THEN {_TYPED["identifier"]}[1].value END)""",
    **{name: f"lower(trim({name}))" for name in ("status", "docStatus", "intent", "doNotPerform", "deceasedBoolean")},
}
"""SQL for each column that is staged."""
_NEWEST = "updated(meta) DESC, try_cast(meta.versionId AS BIGINT) DESC"
_TYPE_IN_URL = f"(?:^|/)({'|'.join(TYPES)})(?:/[^/]*)?$"
_DELETIONS = f"""
    SELECT regexp_extract(regexp_replace(fullUrl, '/_history/.*|[?].*', ''), '{_TYPE_IN_URL}', 1) AS resourceType,
           url_name(ltrim(fullUrl, '/')) AS known_as, updated(meta) AS deleted
    FROM resources WHERE resourceType = '{DELETION}'"""
_LINKS = """
    SELECT id, each.type AS kind, name_in(each.other) AS other FROM (SELECT id, unnest(link) AS each FROM Patient)"""


class Resources:
    """The resources that have been read so far."""

    def __init__(self, reading: Reading, types: Collection[str] = tuple(TYPES)) -> None:
        self.reading = reading
        self.types = types
        self.counts: Counter[str] = Counter()
        """How many resources of each of these types were staged."""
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
        if slow:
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
        blanked = ", ".join(f"CASE WHEN is_needed THEN {value} END AS {name}" for name, value in _STAGED.items())
        export = self.reading.export
        folder = sql_string(f"{export if export.is_dir() else export.parent}/")
        self.reading.stage(
            part,
            f"""SELECT filename,
                       coalesce(source_file, if(filename ^@ {folder}, filename[length({folder}) + 1:], filename))
                           AS source_file,
                       resourceType, is_needed, {blanked} FROM (
                    SELECT *, coalesce(name_in(subject), name_in(patient)) AS patient_id,
                           resourceType IN {list(self.types)} AND NOT (
                               resourceType IN {list(RECORD_TYPES)} AND (patient_id IN (FROM names_not_needed)) IS TRUE
                           ) AS is_needed
                    FROM read_json([{", ".join(map(engine.exact_path, paths))}], format = 'newline_delimited',
                                   columns = {{resourceType: 'VARCHAR', source_file: 'VARCHAR', {columns}}},
                                   records = true, filename = true, ignore_errors = true, hive_partitioning = false,
                                   maximum_object_size = {longest_line}))""",
        )
        found = db.execute(f"SELECT filename, resourceType, is_needed, count(*) FROM {part} GROUP BY ALL").fetchall()
        odd = {name for name, kind, *_ in found if kind in (None, "Bundle")}
        for _, kind, is_needed, count in (row for row in found if row[0] not in odd):
            if is_needed:
                self.counts[kind] += count
            elif kind in self.types:
                self.reading.profile.of(TYPES[kind]).leave_out(NOT_NEEDED, count)
            else:
                self.unread[kind] += count
        skipped = f"AND filename NOT IN ({', '.join(map(sql_string, odd))})" if odd else ""
        self._parts.append(f"FROM {part} WHERE is_needed {skipped}")
        typed = ", ".join(f"{value} AS {name}" for name, value in _TYPED.items())
        db.execute(f"""CREATE OR REPLACE VIEW resources AS
                       SELECT * REPLACE ({typed}), concat_ws('/', resourceType, id) AS source_row
                       FROM ({" UNION ALL ".join(self._parts)})""")
        return odd

    def settle_patients(self) -> int:
        """Make the view `Patient`, and count them. A patient's versions may differ, but two may not share an id."""
        versions = self._settle(["Patient"], "FROM resources")
        newest = f"FROM ({versions}) QUALIFY rank() OVER (PARTITION BY id ORDER BY {_NEWEST}) = 1"
        self._refuse_shared_id("Patient", newest, "(usual_name(name).last, birthDate, gender)")
        self._index(_names(versions))
        self._merge_patients(versions)
        return self.reading.count("Patient ANTI JOIN merged USING (id) WHERE id NOT NULL")

    def _merge_patients(self, versions: str) -> None:
        """Make `merged`, of the patients who live on as another, and let all their names lead to the survivor."""
        db = self.reading.db
        db.execute("CREATE TABLE merged (id VARCHAR, survivor VARCHAR)")
        links = db.execute(f"SELECT id, kind, other FROM ({resolved(_LINKS, other='Patient')})").fetchall()
        if not links:
            return
        present = {id_ for (id_,) in db.execute("SELECT id FROM Patient").fetchall()}
        engine.insert(db, "merged", list(survivors(links, present).items()))
        db.execute("DELETE FROM known_names")
        self._index(f"""SELECT resourceType, known_as, coalesce(survivor, id) AS id
                        FROM ({_names(versions)}) LEFT JOIN merged USING (id)
                        UNION ALL SELECT 'Patient', id, survivor FROM merged""")
        self._leave_out("that were merged into another", "Patient SEMI JOIN merged USING (id)")

    def skip_patients_not_needed(self) -> None:
        """From now on, the records of the patients whom no tier needs are only counted."""
        self.reading.db.execute("""
            INSERT INTO names_not_needed
            SELECT known_as FROM names_of('Patient') WHERE target IN (FROM patients_not_needed)""")

    def settle_others(self) -> None:
        """Make the view of each other type, in which `patient_id` is the id of the resource's patient."""
        self._refuse_misspellings()
        kinds = [kind for kind in TYPES if kind not in ("Patient", DELETION)]
        versions = self._settle(kinds, resolved("FROM resources", patient_id="Patient"))
        self._index(_names(f"FROM ({versions}) WHERE resourceType IN {_REFERRED_TO}"))
        self._refuse_shared_id("Encounter", "FROM Encounter", "patient_id")

    def _settle(self, kinds: list[str], rows: str) -> str:
        """Make a view of each of these types, which has the newest of several copies or versions of a resource.

        Returns a query for all of their versions.
        """
        db, repeated, newest = self.reading.db, f"repeated_{kinds[0]}", f"newest_{kinds[0]}"
        current = versions = self._without_deleted(f"FROM ({rows}) WHERE resourceType IN {kinds}", f"gone_{kinds[0]}")
        db.execute(f"""CREATE TABLE {repeated} AS
                       SELECT resourceType, id FROM resources WHERE resourceType IN {kinds} AND id NOT NULL
                       GROUP BY ALL HAVING count(*) > 1""")
        if self.reading.count(repeated):
            copies = f"({versions}) copy SEMI JOIN {repeated} USING (resourceType, id)"
            content = ", ".join(f"copy.{name}" for name in FIELDS)
            place = f"""row_number() OVER (
                PARTITION BY resourceType, id, patient_id ORDER BY {_NEWEST}, hash({content}), source_file)"""
            self.reading.stage(newest, f"FROM {copies} QUALIFY {place} = 1")
            older = f"(SELECT resourceType FROM {copies} EXCEPT ALL SELECT resourceType FROM {newest})"
            self._leave_out("that are copies or older versions of another", older)
            current = f"FROM ({versions}) ANTI JOIN {repeated} USING (resourceType, id) UNION ALL FROM {newest}"
        for kind in kinds:
            db.execute(f"""CREATE VIEW "{kind}" AS FROM ({current}) WHERE resourceType = '{kind}'""")
        return versions

    def _without_deleted(self, rows: str, gone: str) -> str:
        """The rows, without those that a bundle deletes. A resource that is known to be newer was made again."""
        if not self.counts[DELETION]:
            return rows
        self.reading.db.execute(f"""
            CREATE TABLE {gone} AS
            SELECT resourceType, id FROM ({_names(rows)}) JOIN ({_DELETIONS}) USING (resourceType, known_as)
            GROUP BY ALL HAVING (max(updated(meta)) > max(deleted)) IS NOT TRUE""")
        self._leave_out("that were deleted", f"({rows}) SEMI JOIN {gone} USING (resourceType, id)")
        return f"FROM ({rows}) ANTI JOIN {gone} USING (resourceType, id)"

    def _leave_out(self, reason: str, rows: str) -> None:
        """Count the resources of a FROM clause as left out of the tables that they would fill."""
        for kind, count in self.reading.db.execute(f"SELECT resourceType, count(*) FROM {rows} GROUP BY 1").fetchall():
            if TYPES[kind]:
                self.reading.profile.of(TYPES[kind]).leave_out(reason, count)

    def _index(self, names: str) -> None:
        """Let each name lead to its resource's id. A name that two resources share names neither."""
        self.reading.db.execute(f"""
            INSERT INTO known_names SELECT resourceType, known_as, min(id) FROM ({names})
            WHERE known_as NOT NULL GROUP BY ALL HAVING min(id) = max(id)""")

    def _refuse_misspellings(self) -> None:
        """Refuse a type or a date that is not spelled as FHIR demands, which would otherwise be passed over."""
        known = {kind.lower(): kind for kind in TYPES}
        for written in self.unread:
            if meant := known.get(unicodedata.normalize("NFKC", written).strip(" .").lower()):
                raise EhrError(f"{self.reading.export} has the resourceType {written!r}. Write it as {meant!r}.")
        cases = " ".join(rf"WHEN NOT regexp_matches({day}, '^\s*(\d{{4}}|$)') THEN {day}" for day in DATES)
        odd = self.reading.db.execute(f"""
            SELECT source_file, source_row, CASE {cases} END AS written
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
    """A query for each name by which a query's resources can be referred to."""
    return f"""
        SELECT resourceType, id, meta, unnest(
            [resourceType || '/' || id, id, 'urn:uuid:' || id, url_name(fullUrl)]
            || [each.system || '|' || each.value FOR each IN coalesce(identifier, [])]
            || ['|' || each.value FOR each IN coalesce(identifier, [])]) AS known_as
        FROM ({rows})"""

"""For each of our tables, what becomes of an untidy row. The SQL here calls the reader's row `r`."""

from dataclasses import dataclass, field

from ehr_pipeline.records import absence
from ehr_pipeline.records.concepts import code_of_text
from ehr_pipeline.records.schema import COLUMNS, date_column

NOT_NEEDED = "of patients beyond the largest tier"
_NO_CODES = ["0", "-1", "oth", "other", "unk", "unknown", "misc", "none", "free text", "freetext", "uncoded"]
"""What systems write where they have no code. Different things share it, and would otherwise take one name."""
_GENDER = "CASE upper(r.gender) WHEN 'MALE' THEN 'M' WHEN 'FEMALE' THEN 'F' ELSE nullif(upper(r.gender), 'UNKNOWN') END"


@dataclass
class Rules:
    """The pieces of SQL that turn a reader's rows into the rows of one of our tables."""

    computed: list[str] = field(default_factory=list)
    """Values that several rules use, as more columns of `r`."""
    joins: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    """The value of each column that is not simply the reader's."""
    left_out: dict[str, str] = field(default_factory=dict)
    """For each reason to leave a row out, its condition. A row gets the first reason that holds."""
    remarks: dict[str, str] = field(default_factory=dict)
    """For each remark on a kept row, its condition. A row gets every remark that holds."""


def rules_for(table: str) -> Rules:
    """A table's rules, which follow from the columns that it has."""
    columns = COLUMNS[table]
    texts = ("first_name", "last_name", "city", "state", "specialty", "title", "unit", "value_text")
    rules = Rules(columns={name: f"plain(r.{name})" for name in texts} | {"gender": _GENDER})
    if "encounter_id" not in columns:
        rules.left_out["with no id"] = "r.id IS NULL"
        rules.left_out["that hold only totals"] = "lower(r.id) IN ('total', 'totals', 'grand total', 'sum')"
    if "name" in columns:
        rules.columns["name"] = "coalesce(plain(r.name), r.id)"
        rules.remarks["with no name"] = "plain(r.name) IS NULL"
    if "organization_id" in columns:
        _add_reference_rules(rules, "organization")
    if "provider_id" in columns:
        _add_reference_rules(rules, "provider")
    if "patient_id" in columns:
        rules.joins += " LEFT JOIN everyone p ON p.id = r.patient_id"
        rules.left_out["of no known patient"] = "p.id IS NULL"
        _add_date_rules(rules, table)
    if "code" in columns:
        _add_concept_rules(rules, "code", "description")
    if "reason_code" in columns:
        _add_concept_rules(rules, "reason_code", "reason_description")
    if "encounter_id" in columns:
        _add_record_rules(rules, table)
    if table == "encounters":
        _add_encounter_rules(rules)
    if table == "patients":
        _add_patient_rules(rules)
    return rules


def remarks_once_written(table: str) -> dict[str, str]:
    """The remarks on what is settled last, each with its condition on the written table."""
    remarks = {"in doubt": "doubt NOT NULL"} if "doubt" in COLUMNS[table] else {}
    if "status" in COLUMNS[table]:
        remarks["that ended on an unknown day"] = "status = 'ended' AND stop IS NULL"
        remarks["not known to go on or to have ended"] = "status = 'unknown'"
    return remarks


def _add_patient_rules(rules: Rules) -> None:
    rules.columns |= {
        "birth_date": "CASE WHEN length(r.birth_date) >= 10 THEN written_day(r.birth_date) END",
        "birth_year": "coalesce(year(written_day(r.birth_date)), year(moment(r.birth_year)))",
        "death_date": "written_day(r.death_date)",
        "as_of": "written_day(r.as_of)",
        "vital_status": "if(r.death_date NOT NULL OR lower(r.vital_status) = 'deceased', 'deceased', 'living')",
        "race": "lower(r.race)",
        "ethnicity": "lower(r.ethnicity)",
        "marital_status": "upper(r.marital_status)",
    }
    rules.remarks |= {
        "with no name": "coalesce(r.first_name, r.last_name) IS NULL",
        "with no day of birth": f"({rules.columns['birth_date']}) IS NULL",
        "with only a year or month of death": "length(r.death_date) < 10",
        "who died on an unknown day": f"{rules.columns['vital_status']} = 'deceased' AND moment(r.death_date) IS NULL",
        "who died before they were born": "written_day(r.death_date) < written_day(r.birth_date)",
    }


def _add_reference_rules(rules: Rules, target: str) -> None:
    rules.joins += f" LEFT JOIN {target}s {target} ON {target}.id = r.{target}_id"
    rules.columns[f"{target}_id"] = f"{target}.id"
    rules.remarks[f"whose {target} is not in the data"] = f"r.{target}_id NOT NULL AND {target}.id IS NULL"


def _add_concept_rules(rules: Rules, code: str, description: str) -> None:
    """Text with no code is its own code, in the system `text`. So is text whose code only says "other"."""
    rules.computed.append(f"plain({description}) AS plain_{description}")
    rules.computed.append(
        f"CASE WHEN lower({code}) IN {_NO_CODES} AND {description} NOT NULL THEN NULL ELSE {code} END AS real_{code}"
    )
    text = f"r.plain_{description}"
    rules.columns |= {
        code: f"coalesce(replace(r.real_{code}, chr(0), ''), {code_of_text(text)})",
        description: f"coalesce({text}, r.{code})",
        f"{code}_system": f"""CASE WHEN r.real_{code} NOT NULL THEN coalesce(r.{code}_system, 'local')
                                   WHEN {text} NOT NULL THEN 'text' END""",
    }


def _add_date_rules(rules: Rules, table: str) -> None:
    start = date_column(table)
    read = "written_day" if COLUMNS[table][start] == "DATE" else "moment"
    rules.computed.append(f"{read}({start}) AS began")
    precision = f"CASE WHEN r.began NOT NULL THEN precision_of(r.{start}) END"
    stated = "r.date_precision" if "date_precision" in COLUMNS[table] else "NULL"
    rules.columns |= {start: "r.began", "date_precision": f"coalesce({stated}, {precision})"}
    rules.remarks["with only a year or a month"] = f"({precision}) NOT NULL"
    rules.remarks["with a date that cannot be read"] = f"r.{start} NOT NULL AND r.began IS NULL"
    rules.remarks["with no date"] = "r.began IS NULL"
    if "encounter_id" in COLUMNS[table]:
        borrowed = f"r.began IS NULL AND e.start NOT NULL AND {stated} IS NULL"
        rules.columns[start] = f"CASE WHEN {borrowed} THEN e.start ELSE r.began END"
        rules.columns["date_precision"] = f"""coalesce(
            {stated}, CASE WHEN {borrowed} THEN coalesce(e.date_precision, 'encounter') ELSE {precision} END)"""
        rules.remarks |= {"dated by their encounter": borrowed, "with no date": f"({rules.columns[start]}) IS NULL"}
    if "stop" in COLUMNS[table]:
        rules.computed.append(f"{read}(stop) AS ended")
        # A stop that is only a day, a month or a year may have come later in it than the start.
        within = "length(r.stop) <= 10 AND r.start ^@ r.stop"
        rules.columns["stop"] = f"CASE WHEN {within} THEN r.began ELSE r.ended END"
        rules.remarks["that stop before they start"] = f"r.ended < r.began AND NOT ({within})"


def _add_record_rules(rules: Rules, table: str) -> None:
    rules.joins += " LEFT JOIN encounters e ON e.id = r.encounter_id AND e.patient_id = r.patient_id"
    rules.columns["encounter_id"] = "e.id"
    rules.remarks["with no encounter"] = "r.encounter_id IS NULL"
    rules.remarks["whose encounter is not in the data, or not their own"] = "r.encounter_id NOT NULL AND e.id IS NULL"
    rules.left_out[NOT_NEEDED] = "r.patient_id IN (FROM patients_not_needed)"
    if table == "notes":
        rules.columns["text"] = "replace(r.text, chr(0), '')"
        rules.left_out["with no text"] = r"NOT coalesce(regexp_matches(r.text, '\S'), false)"
    if table == "microbiology":
        rules.left_out["with no specimen, test or organism"] = "coalesce(r.specimen, r.test, r.organism) IS NULL"
    if "status" in COLUMNS[table]:
        _add_standing_rules(rules, table)
    if "code" in COLUMNS[table]:
        rules.left_out["with neither code nor text"] = "coalesce(r.code, r.plain_description) IS NULL"
        rules.remarks["with a code but no description"] = "r.plain_description IS NULL"
    if table == "observations":
        bound = "regexp_matches(r.value_text, '^ *[<>≤≥]')"
        rules.columns["value"] = f"CASE WHEN {bound} THEN NULL ELSE r.value END"
        rules.columns["value_text"] = f"CASE WHEN r.value IS NULL OR {bound} THEN plain(r.value_text) END"
        rules.remarks["with text in place of a number"] = "r.value IS NULL AND r.value_text NOT NULL"
        rules.remarks["with no value"] = "r.value IS NULL AND r.value_text IS NULL"


def _add_standing_rules(rules: Rules, table: str) -> None:
    """What `standing` and `absence` read. An end includes its month or year. An inpatient order ends with its stay."""
    rules.computed.append(f"coalesce(absence, {absence.stated_by('code', 'trim(description)')}) AS said_absent")
    rules.left_out["that only say that there is none, or that nobody asked"] = "r.said_absent NOT NULL"
    stop, precision = f"coalesce(last_day_of(r.stop), {rules.columns['stop']})", "precision_of(r.stop)"
    if table == "medications":
        runs_on = f"coalesce({stop} > e.stop AND {stop} >= r.began, true)"  # not one cancelled before its start
        outlasts = f"r.setting = 'inpatient' AND e.stop NOT NULL AND {runs_on}"
        stop = f"CASE WHEN {outlasts} THEN greatest(e.stop, r.began) ELSE {stop} END"
        precision = f"CASE WHEN {outlasts} THEN 'encounter' ELSE {precision} END"
        rules.remarks["ended by their stay"] = outlasts
    rules.columns |= {
        "stop": stop,
        "stop_precision": precision,
        "absence": "CASE WHEN r.left_out IS NULL THEN r.said_absent END",
        "valid_until": "coalesce(last_day_of(r.valid_until), written_day(r.valid_until))",
    }


def _add_encounter_rules(rules: Rules) -> None:
    """An encounter with neither code nor text is described by its class. One that ends too early has no stop."""
    kind = "coalesce(lower(r.encounter_class), 'unknown')"
    backwards = rules.remarks["that stop before they start"]
    rules.joins += """
        LEFT JOIN (SELECT id, patient_id FROM found_encounters WHERE left_out IS NULL GROUP BY ALL) whole
        ON whole.id = r.part_of AND whole.patient_id = r.patient_id"""
    rules.columns |= {
        "encounter_class": kind,
        "stop": f"CASE WHEN {backwards} THEN NULL ELSE {rules.columns['stop']} END",
        "part_of": "whole.id",
        "code": f"coalesce({rules.columns['code']}, {kind})",
        "description": f"coalesce({rules.columns['description']}, {kind})",
        "code_system": f"coalesce({rules.columns['code_system']}, 'text')",
    }

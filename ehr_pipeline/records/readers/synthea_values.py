"""From the text of one of Synthea's tables to typed values, or a located error."""

from ehr_pipeline.records import engine, values
from ehr_pipeline.records.csv_table import Column, CsvTable

_ISO = "CASE WHEN {0}[5] = '-' THEN try_strptime({0}, ['%Y-%m-%dT%H:%M:%SZ', '%Y-%m-%d']) END"
_SPREADSHEET_DAMAGE = r"\d+([.,]\d+)?[eE]\+\d+|[A-Za-z]{3}-\d+|\d+-[A-Za-z]{3}(-\d+)?|\d+[/.]\d+[/.]\d+"
_CASE = {"gender": "upper", "marital_status": "upper"} | dict.fromkeys(
    ("encounter_class", "type", "race", "ethnicity"), "lower"
)


def typed_query(db: engine.Connection, file: CsvTable, staged: str, order: values.DateOrder | None) -> str:
    """A query for the staged table's typed rows. Every value has been checked by the time it is returned."""
    dated = [column.name for column in file.table.columns if column.type in ("date", "timestamp")]
    moments = values.moments(db, file, staged, {name: _ISO.format(name) for name in dated}, order)
    columns = {column.name: _expression(column, moments) for column in file.table.columns}
    rules = []
    for column in file.table.columns:
        if column.need == "value":
            rules.append((column.name, f"{_present(column)} IS NULL", "is empty. Fill it in, or delete the row."))
        if column.type == "code":
            rules.append((column.name, f"regexp_full_match({column.name}, '{_SPREADSHEET_DAMAGE}')", values.REWRITTEN))
            no_code = f"NOT regexp_full_match({columns[column.name]}, '\\w[!-~]*')"
            rules.append((column.name, no_code, "is not a code. Restore it from the original export."))
    if file.table.name == "observations":
        numeric = "lower(type) = 'numeric'"
        number = values.number(db, staged, "value_text", numeric)
        rules.append(
            (
                "value_text",
                f"{numeric} AND NOT coalesce(isfinite({number}), false)",
                "is not a number that can be read one way only, though TYPE is numeric. Write it like 1234.5.",
            )
        )
        rules.append(("type", "NOT regexp_full_match(type, '[A-Za-z]+')", "is no type. Write numeric or text."))
        del columns["type"], columns["value_text"]
        unit = columns.pop("unit")  # it goes last, since a record's id is a hash of its columns in order
        columns["value"] = f"CASE WHEN {numeric} THEN {number} END"
        columns["value_text"] = f"CASE WHEN {numeric} THEN NULL ELSE value_text END"
        columns["unit"] = unit
    values.enforce(db, file, staged, rules)
    return f"SELECT {', '.join(f'{expression} AS {name}' for name, expression in columns.items())} FROM {staged}"


def _present(column: Column) -> str:
    """SQL for a column's value. Except in a column of text, a word for a missing value is NULL."""
    if column.type == "text":
        return column.name
    return f"CASE WHEN {column.name} NOT IN {values.ABSENT} THEN {column.name} END"


def _expression(column: Column, moments: dict[str, str]) -> str:
    name = column.name
    if column.type in ("date", "timestamp"):
        return f"({moments[name]})::TIMESTAMP::{column.type}"
    if column.type == "code":
        return f"""CASE WHEN ends_with({name}, '.0') AND regexp_full_match({name}, '[0-9]+[.]0') THEN {name}[:-3]
                        WHEN regexp_full_match({name}, '{values.GROUPED_DIGITS}') THEN translate({name}, ', ', '')
                        ELSE {_present(column)} END"""
    if name in _CASE:
        return f"{_CASE[name]}({name})"
    if name.endswith("description"):
        return f"replace({name}, chr(8203), '')"  # Synthea has zero-width spaces in some
    return _present(column)

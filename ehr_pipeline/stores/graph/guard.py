"""Which Cypher a model may run. Kuzu's read-only mode still reads and writes files, so this is an allow-list."""

import re
from difflib import get_close_matches

from ehr_pipeline.errors import RefusalError
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.tokens import names, statement, with_neighbours

_LANGUAGE = re.compile(
    r"""
      (?P<space>\s+)
    | (?P<comment>//[^\r\n]*|/\*.*?\*/)
    | (?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
    | (?P<quoted>(?:`[^`]*`)++)
    | (?P<number>(?>[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)(?!\w))
    | (?P<word>[A-Za-z_][A-Za-z0-9_]*)
    | (?P<sign>[-+*%^=<>!~|&.,:;()\[\]{}]|/(?!\*))
    """,
    re.VERBOSE | re.DOTALL,
)

_OPENINGS = names("match optional with unwind return call")
_OTHER_CLAUSES = names("load create merge set delete detach remove foreach")
"""Every other clause that can follow an opening. COPY, EXPORT, ATTACH, INSTALL and the like can only come first."""
_PROCEDURES = names("query_fts_index show_tables table_info show_connection show_indexes")
_KEYWORDS = names("""
    match where with unwind return by and or xor not in is as distinct case when then else exists skip limit hint join
    shortest wshortest trail acyclic decimal numeric struct union
""")
"""Words that may stand before a bracket without calling anything."""
_FUNCTIONS = names("""
    avg collect count count_if max min sum all any none single
    coalesce ifnull nullif greatest least cast typeof constant_or_null hash md5 sha256
    id label labels keys length nodes rels relationships properties start_node end_node is_trail is_acyclic cost
    abs acos asin atan atan2 cbrt ceil ceiling cos cot degrees even exp factorial floor gamma lgamma ln log log10 log2
    negate pi pow radians round sign sin sqrt tan
    concat concat_ws contains ends_with initcap lcase left levenshtein lower lpad ltrim prefix repeat reverse right rpad
    rtrim size split_part starts_with stem str_split string string_split string_to_array substr substring suffix tolower
    toupper trim ucase upper regexp_extract regexp_extract_all regexp_full_match regexp_matches regexp_replace
    regexp_split_to_array
    century current_date current_timestamp date date_part date_trunc datepart datetrunc dayname duration epoch_ms
    interval last_day make_date monthname timestamp to_date to_days to_epoch_ms to_hours to_interval to_microseconds
    to_milliseconds to_minutes to_months to_seconds to_timestamp to_years
    to_bool to_double to_float to_int8 to_int16 to_int32 to_int64 to_int128 to_string
    range cardinality element_at list_any_value list_append list_cat list_concat list_contains list_creation
    list_distinct list_element list_extract list_filter list_has list_has_all list_indexof list_position list_prepend
    list_product list_reduce list_reverse list_reverse_sort list_slice list_sort list_sum list_to_string list_transform
    list_unique array_append array_cat array_concat array_contains array_extract array_has array_indexof array_position
    array_prepend array_push_back array_push_front array_slice array_value
    map map_extract map_keys map_values struct_extract struct_pack
""")
_ALLOWED = "Use MATCH, OPTIONAL MATCH, WHERE, WITH, UNWIND, RETURN and UNION."


def check(text: str, limits: QueryLimits) -> str:
    """The statement to run, or a RefusalError."""
    clean, tokens = statement(text, _LANGUAGE, limits)
    if tokens[0].kind != "word" or tokens[0].text not in _OPENINGS:
        raise RefusalError(f"The graph is read-only: a query cannot start with {clean.split()[0][:40]}. {_ALLOWED}")
    for before, token, after in with_neighbours(tokens):
        clause = token.text if token.kind == "word" and not before.is_sign(".") else None
        if clause in _OTHER_CLAUSES:
            raise RefusalError(
                f"The graph is read-only and has no access to files: {token.text.upper()} is not allowed. {_ALLOWED} "
                "If it is meant as a name, put it in backticks."
            )
        if clause == "call" and not (after.kind == "word" and after.text in _PROCEDURES):
            allowed = ", ".join(sorted(_PROCEDURES))
            raise RefusalError(
                f"CALL is allowed only for {allowed}. For a subquery use WITH, EXISTS {{}} or COUNT {{}}."
            )
        if token.text in _PROCEDURES and after.is_sign("="):
            raise RefusalError("Settings cannot be changed.")
        if token.is_name and after.is_sign("(") and clause not in _KEYWORDS:
            _check_function(token.text)
    return clean


def _check_function(name: str) -> None:
    if name not in _FUNCTIONS and name not in _PROCEDURES:
        nearest = get_close_matches(name, sorted(_FUNCTIONS), n=3)
        hint = f" The nearest that are: {', '.join(nearest)}." if nearest else ""
        raise RefusalError(f"The function {name[:60]} is not available in this dialect, Kuzu's Cypher.{hint}")

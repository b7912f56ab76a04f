"""Which Cypher a model may run. Kuzu's read-only mode still reads and writes files, so this is an allow-list."""

import re
from difflib import get_close_matches

from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.tokens import Token, names, statement, with_neighbours
from ehr_pipeline.workspace.errors import RefusalError

TOKENS = re.compile(
    r"""
      (?P<space>\s+)
    | (?P<comment>//[^\r\n]*|/\*.*?\*/)
    | (?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
    | (?P<quoted>(?:`[^`]*`)++)
    | (?P<number>(?>[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)(?!\w))
    | (?P<word>[^\W\d][\w$]*)
    | (?P<sign>[-+*%^=<>!~|&.,:;()\[\]{}]|/(?!\*))
    """,
    re.VERBOSE | re.DOTALL,
)

_OPENINGS = names("match optional with unwind return call")
_WRITES = names("create merge set delete detach remove foreach")
"""With LOAD, these are all the other clauses that can follow an opening. COPY, ATTACH and the like only come first."""
_BEFORE_OPERANDS = names("as with return distinct where by unwind and or xor not in contains case when then else")
_PROCEDURES = names("query_fts_index show_tables table_info show_connection show_indexes db_version")
_KEYWORDS = names("""
    match where with unwind return by and or xor not in is as distinct case when then else exists skip limit hint join
    shortest wshortest trail acyclic decimal numeric struct union contains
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
    map map_extract map_keys map_values struct_extract struct_pack union_extract union_tag union_value
    array_cosine_similarity array_cross_product array_distance array_dot_product array_inner_product
    array_squared_distance bitshift_left bitshift_right bitwise_and bitwise_or bitwise_xor
    equals not_equals greater_than greater_than_equals less_than less_than_equals count_star offset
    blob decode encode octet_length gen_random_uuid uuid to_blob to_serial to_uint8 to_uint16 to_uint32 to_uint64
    array_to_json cast_to_json json json_array json_array_length json_contains json_extract json_keys json_merge_patch
    to_uuid json_object json_quote json_structure json_valid row_to_json to_json
""")
_ALLOWED = "Use MATCH, OPTIONAL MATCH, WHERE, WITH, UNWIND, RETURN and UNION."


def check(text: str, limits: QueryLimits) -> str:
    """The statement to run, without its comments. Raises RefusalError for one that a model may not run."""
    clean, tokens = statement(text, TOKENS, limits)
    if tokens[0].kind != "word" or tokens[0].text not in _OPENINGS:
        raise RefusalError(f"The graph is read-only: a query cannot start with {clean.split()[0][:40]}. {_ALLOWED}")
    for index, (before, token, after) in enumerate(with_neighbours(tokens)):
        word = token.text if token.kind == "word" and not before.is_sign(".") else None
        following = tokens[index + 1 : index + 3]
        if (word == "load" and _loads(following)) or (word in _WRITES and not _is_operand(before, after)):
            clause = token.text.upper()
            raise RefusalError(f"{clause} cannot run: the graph is read-only and has no access to files. {_ALLOWED}")
        if word == "call" and (index == 0 or _calls(before, following)):
            _check_procedure(after)
        if token.text in _PROCEDURES and after.is_sign("="):
            raise RefusalError("Settings cannot be changed.")
        if token.is_name and after.is_sign("(") and word not in _KEYWORDS:
            _check_function(token.text)
    return clean


def _loads(following: list[Token]) -> bool:
    """Whether LOAD is a clause, and not a name. Kuzu's grammar has only LOAD FROM and LOAD WITH HEADERS."""
    words = [token.text for token in following]
    return words[:1] in (["from"], ["csv"], ["extension"]) or words == ["with", "headers"]


def _is_operand(before: Token, after: Token) -> bool:
    """Whether a word such as SET is a name. Were this wrong, the database would still refuse to be written."""
    if before.kind == "sign" and before.text not in ")]}*!":
        return True
    if before.kind == "word" and before.text in _BEFORE_OPERANDS:
        return True
    return after.kind == "edge" or after.text == "as" or (after.kind == "sign" and after.text != "(")


def _calls(before: Token, following: list[Token]) -> bool:
    """Whether CALL is a clause, and not a name."""
    if len(following) < 2:
        return False
    first, second = following
    if first.is_sign("{"):
        return not before.is_sign("(") and not before.is_sign("[")
    is_keyword = first.kind == "word" and first.text in _KEYWORDS
    return first.is_name and not is_keyword and (second.is_sign("(") or second.is_sign("."))


def _check_procedure(name: Token) -> None:
    if name.kind != "word" or name.text not in _PROCEDURES:
        allowed = ", ".join(sorted(_PROCEDURES))
        raise RefusalError(f"CALL is allowed only for {allowed}. For a subquery use WITH, EXISTS {{}} or COUNT {{}}.")


def _check_function(name: str) -> None:
    if name not in _FUNCTIONS and name not in _PROCEDURES:
        nearest = get_close_matches(name, sorted(_FUNCTIONS), n=3)
        hint = f" The nearest that are: {', '.join(nearest)}." if nearest else ""
        raise RefusalError(f"The function {name[:60]} is not available in this dialect, Kuzu's Cypher.{hint}")

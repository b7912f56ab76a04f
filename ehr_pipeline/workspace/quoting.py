"""Text as a string or a name in a query, for the places where an engine takes no bound parameter."""


def sql_string(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def cypher_string(text: object) -> str:
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"

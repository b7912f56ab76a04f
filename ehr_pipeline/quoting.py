"""Text as a string in a query, for the places where an engine takes no bound parameter."""


def sql_string(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def cypher_string(text: object) -> str:
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"

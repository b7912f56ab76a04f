"""What a model may call: the curated tools over the graph, `run_cypher` and `run_sql`, and their MCP servers.

A tool is a typed function with a docstring, listed in `catalog`. Only `server`, `session` and `result_text` import
MCP.
"""

"""A user's own database, on SQLite, DuckDB or PostgreSQL: its catalog, a model's queries on it, and its graph.

A file is copied into a store and read there. A server is read where it is.
"""

"""The SQL store in PostgreSQL: its bulk load, full-text search, and the guard on a model's SQL."""

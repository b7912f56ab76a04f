"""The question bank: templates by category, gold computed by DuckDB, and a reference solution for each approach."""

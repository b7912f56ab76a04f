"""The ledger: every finished cell, score and verdict, and what processes share while they work.

SQLite by default, PostgreSQL for a cluster. Nothing that was paid for is ever overwritten or deleted.
"""

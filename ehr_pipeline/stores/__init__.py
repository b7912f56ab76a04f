"""A tier as a Kuzu graph and as PostgreSQL tables: bulk loads, checks, and guarded read-only queries.

`access.Stores` is the way in. An engine is imported only when its store is opened.
"""

"""The workspace's own PostgreSQL server, which runs while any process uses it."""

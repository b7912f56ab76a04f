"""A user's own agent, which is a contestant and an approach in one: a Python function, or an HTTP endpoint."""

"""The `ehr` suite: questions about patients, answered through five approaches and the user's own servers."""

"""The `ehr` suite: questions about patients, answered through seven approaches and the user's own servers."""

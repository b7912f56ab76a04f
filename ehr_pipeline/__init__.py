"""A benchmark of the ways a language model can read patient records. Research software, not a medical device.

The supported interface is the `ehr` command, `ehr.toml`, the MCP tools and `ehr_pipeline.orchestration.definitions`.
Every other module is internal.
"""

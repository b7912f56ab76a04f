"""`python -m ehr_pipeline` is the `ehr` command."""

from ehr_pipeline.cli import main

main()

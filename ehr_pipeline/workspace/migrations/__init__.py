"""All that knows how earlier releases stored a workspace. The rest of the code reads only today's format.

`manifest.py` upgrades `builds.json`, and `checkpoints.py` the assistant's conversations. `versions/` holds the Alembic
revisions of the ledger, one for each format.
"""

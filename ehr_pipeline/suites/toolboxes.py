"""Every toolbox that a command can serve, and the stores that each reads."""

from ehr_pipeline.builds.manifest import open_knowledge, open_stores
from ehr_pipeline.settings import load_settings
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.knowledge import Knowledge
from ehr_pipeline.tools import biomed, catalog

TOOLBOXES = catalog.TOOLBOXES | biomed.TOOLBOXES


def open_for(toolbox: str, tier: str | None) -> Stores | Knowledge:
    return open_knowledge(load_settings()) if toolbox in biomed.TOOLBOXES else open_stores(tier)

"""Contestants whose loop is not ours: users' agents, and the clients that sit an exam.

The workspace remembers those that ehr.toml cannot tell of, so that later commands still show their cells.
"""

from dataclasses import asdict, dataclass, field
from typing import Self

from ehr_pipeline.workspace.folder import Workspace

_FILE = "outsiders"


@dataclass(frozen=True)
class Outsiders:
    """The agents and examinees that a workspace remembers."""

    agents: dict[str, str] = field(default_factory=dict)
    """The key of each agent that was given to `ehr_pipeline.run`, by its name."""
    examinees: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        return cls(**workspace.read(_FILE) or {})

    def remember(self, workspace: Workspace) -> None:
        """Add these to the ones that the workspace knows."""
        with workspace.lock(_FILE):
            known = self.read(workspace)
            both = Outsiders(known.agents | self.agents, sorted({*known.examinees, *self.examinees}))
            if both != known:
                workspace.write(_FILE, asdict(both))

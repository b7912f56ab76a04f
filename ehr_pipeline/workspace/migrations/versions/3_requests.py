"""The third format."""

revision = "3"
down_revision = "2"


def upgrade() -> None:
    pass

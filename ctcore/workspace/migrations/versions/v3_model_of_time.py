"""Format 3 has bases from the model of time, which format 2's code would misread. The tables stay as they are."""

revision = "3"
down_revision = "2"


def upgrade() -> None:
    """The new number is the whole change."""

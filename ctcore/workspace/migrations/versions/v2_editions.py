"""Format 2 has typed records and editions, which format 1's code would misread.

The tables stay as they are. `legacy.editions` stores an edition for each version that format 1 signed.
"""

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """The new number is the whole change."""

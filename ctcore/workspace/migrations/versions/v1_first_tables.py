"""The first tables. A later revision that rebuilds one must make its triggers again."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    def text(*names: str) -> list[sa.Column[str]]:
        return [sa.Column(name, sa.Text, nullable=False) for name in names]

    op.create_table("records", sa.Column("id", sa.Text, primary_key=True), *text("kind", "body"))
    op.create_index("ix_records_kind", "records", ["kind"])
    op.create_table(
        "documents", sa.Column("id", sa.Text, primary_key=True), sa.Column("content", sa.LargeBinary, nullable=False)
    )
    op.create_table(
        "audit_log",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("record", sa.Text, sa.ForeignKey("records.id"), index=True),
        *text("at", "actor", "action", "previous", "hash"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer, primary_key=True),
        *text("title", "task", "state", "stage", "curve", "process", "result"),
        *(sa.Column(name, sa.Float, nullable=False) for name in ("progress", "heartbeat")),
    )
    for table in ("records", "documents", "audit_log"):
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER {table}_no_{change.lower()} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'This table is append-only'); END"
            )

"""Adds the outputs that wait for verdicts, and lets a step have a job for each of its questions."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    with op.batch_alter_table("sw_jobs") as jobs:
        jobs.add_column(sa.Column("part", Text, nullable=False, server_default=""))
        jobs.add_column(sa.Column("barred", Text, nullable=False, server_default=""))
        jobs.add_column(sa.Column("expires_at", sa.BigInteger))
        jobs.drop_constraint("sw_jobs_pk", type_="primary")
        jobs.create_primary_key("sw_jobs_pk", ["run_id", "step_id", "part"])
    op.create_table(
        "sw_submissions",
        sa.Column("run_id", Text, nullable=False),
        sa.Column("step_id", Text, nullable=False),
        sa.Column("output", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("principal_id", Text, nullable=False),
        sa.Column("refused", sa.Text),
        sa.PrimaryKeyConstraint("run_id", "step_id", name="sw_submissions_pk"),
    )
    op.create_table(
        "sw_questions",
        sa.Column("run_id", Text, nullable=False),
        sa.Column("step_id", Text, nullable=False),
        sa.Column("part", Text, nullable=False),
        sa.Column("check_index", sa.Integer, nullable=False),
        sa.Column("question", Text, nullable=False),
        sa.Column("target", Text, nullable=False),
        sa.Column("given", sa.Text, nullable=False),
        sa.Column("output_hash", Text, nullable=False),
        sa.Column("answered_by", Text, nullable=False),
        sa.Column("stuck", sa.Boolean, nullable=False),
        sa.Column("error", Text),
        sa.PrimaryKeyConstraint("run_id", "step_id", "part", name="sw_questions_pk"),
    )

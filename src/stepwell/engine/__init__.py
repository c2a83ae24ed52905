"""The pure engine: what a workflow means and how a run moves. It does no I/O."""

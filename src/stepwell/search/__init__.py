"""Ranking texts against a query, by keywords and by meaning."""

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_MODEL_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

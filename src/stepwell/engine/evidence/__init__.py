"""Evidence: a history chained by hash, sealed by the server, and verified by replaying it."""

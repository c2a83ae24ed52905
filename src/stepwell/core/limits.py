"""The stated limits. Past one of them a call is refused at once."""

KIB = 1024
MIB = 1024 * KIB

HEADER_BYTES = 64 * KIB
ARRIVAL_SECONDS = 20
"""The time for a request's headers, and then for each `BODY_PROGRESS_BYTES` of its body."""
BODY_PROGRESS_BYTES = 10 * KIB
ANONYMOUS_REQUEST_BYTES = 64 * KIB
REQUEST_BYTES = 4 * MIB
IMPORT_BYTES = 200 * MIB
FILE_BYTES = 50 * MIB
ATTACHMENTS = 1000
"""The files in one input, output or draft."""
DOCUMENT_BYTES = 1 * MIB
GIVEN_BYTES = 4 * MIB
SUBJECT_BYTES = 16 * MIB
COMPUTED_BYTES = 16 * MIB
"""The outputs of all the `set` steps that one move passes through."""
MOVE_STEPS = 7_000_000
"""The work of one move, which takes a second or two. See `work.py`."""
MOVE_BYTES = 16 * MIB
SHARED_BYTES = 8 * KIB
"""From this size on, a value that runs and steps are given is stored once."""
REPLY_BYTES = 48 * KIB
"""The text of one reply over MCP."""
SUCCESSORS = 50
NESTING = 64
PARTS = 50_000
STEPS = 500
ITEMS = 1000
ITEMS_AT_ONCE = 100
CHILD_DEPTH = 5
DESCENDANTS = 10_000
FIELDS = 200
BATCH_RECORDS = 10_000
TRIGGER_DEPTH = 5
PAGE = 100
LISTED_PROBLEMS = 50

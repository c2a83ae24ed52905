"""Reads a page in a process of its own, whose time and memory are limited.

The standard's parsing algorithm takes quadratic time and memory on some markup, such as a hundred thousand
unclosed `<div>`s, and the parser cannot be stopped once it runs.
"""

import logging
import re
import subprocess
import sys
from contextlib import suppress

_CPU_SECONDS = 10
_MEMORY_BYTES = 1024**3
# On a busy machine the process waits for a core, which does not count as its own time.
_WAITING_FACTOR = 6
XHTML = "application/xhtml+xml"
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|noscript)\b([^<>]*)/>")


class UnreadablePage(Exception):
    pass


def read_html(body: bytes, media_type: str, header_charset: str) -> str:
    """Returns the visible text of a page. Raises UnreadablePage."""
    charset = re.sub(r"[^\w.:-]", "", header_charset)[:40]
    command = [sys.executable, "-P", "-m", __name__, media_type, charset, str(_CPU_SECONDS)]
    with suppress(subprocess.TimeoutExpired):
        done = subprocess.run(
            command, input=body, capture_output=True, timeout=_CPU_SECONDS * _WAITING_FACTOR
        )
        if done.returncode == 0:
            return done.stdout.decode()
        cause = done.stderr[-500:].decode(errors="replace")
        logging.getLogger(__name__).warning("The HTML reader exited with %s. %s", done.returncode, cause)
    raise UnreadablePage(f"Its HTML could not be read within {_CPU_SECONDS} seconds and 1 GiB of memory.")


def _main(media_type: str, charset: str, cpu_seconds: str) -> None:
    from stepwell.executors.webpage.charsets import decode
    from stepwell.executors.webpage.text import visible_text

    # Windows has no such limits, and macOS none on memory. There the parent's time-out is what remains.
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (int(cpu_seconds), int(cpu_seconds)))
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    html = decode(sys.stdin.buffer.read(), charset, is_html=True)
    if media_type == XHTML:
        # Read as HTML, such an element would never end, and would swallow the rest of the page.
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
    sys.stdout.buffer.write(visible_text(html).encode(errors="replace"))


if __name__ == "__main__":
    _main(*sys.argv[1:])

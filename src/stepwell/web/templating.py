"""The Jinja environment, and the filters that every template has."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markupsafe import Markup

from stepwell.core import clock
from stepwell.core.errors import format_path
from stepwell.core.jsondata import dumps
from stepwell.engine.evidence.assurance import is_unconfirmed
from stepwell.engine.machine.admission import is_absent
from stepwell.web import assets
from stepwell.web.locale import LANGUAGES, Locale, as_time
from stepwell.web.value_layout import lay_out
from stepwell.web.widgets import widget_of

# Images would be fetched from elsewhere, which the pages never do.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


def markdown(text: str | None) -> Markup:
    """Renders Markdown, with its headings from level 3, under the page's own."""
    tokens = _MARKDOWN.parse(text or "")
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        # Alignment comes as an inline style, which the Content-Security-Policy forbids.
        if style := token.attrs.pop("style", None):
            token.attrSet("class", str(style).replace("text-align:", "align-"))
        if token.type in ("table_open", "fence", "code_block"):
            token.attrSet("tabindex", "0")
    html = Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))
    return Markup('<div class="prose">{}</div>').format(html)


def _time(locale: Locale, value: datetime | str, shown: str) -> Markup:
    exact = as_time(value).isoformat(timespec="seconds")
    tag = Markup('<time datetime="{}" title="{} ({})">{}</time>')
    return tag.format(exact, locale.moment(value), locale.zone.key, shown)


def _locale_filter(spell: Callable[[Locale, Any], str]) -> Callable[[Context, Any], str]:
    @pass_context
    def apply(context: Context, value: Any) -> str:
        return "" if value is None else spell(context["request"].locale, value)

    return apply


ENVIRONMENT = Environment(
    loader=PackageLoader("stepwell.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
ENVIRONMENT.globals.update(
    asset=assets.url,
    languages=LANGUAGES,
    lay_out=lay_out,
    is_absent=is_absent,
    is_unconfirmed=is_unconfirmed,
    widget_of=widget_of,
)
ENVIRONMENT.filters.update(
    markdown=markdown,
    json=dumps,
    path=format_path,
    number=_locale_filter(Locale.number),
    date=_locale_filter(Locale.date),
    duration=_locale_filter(Locale.duration),
    moment=_locale_filter(lambda locale, value: _time(locale, value, locale.moment(value))),
    ago=_locale_filter(lambda locale, value: _time(locale, value, locale.ago(value))),
)
ENVIRONMENT.tests.update(past=lambda value: value is not None and as_time(value) < clock.now())

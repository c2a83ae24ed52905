"""Reads WordprocessingML, in either of its namespaces."""

from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile


def part(archive: ZipFile, name: str) -> Element:
    """Parses a part. One that is missing is empty."""
    return fromstring(archive.read(name)) if name in archive.namelist() else Element("")


def attribute(element: Element | None, name: str = "val") -> str:
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch) not in ("0", "false", "off")


class Styles:
    def __init__(self, root: Element) -> None:
        self._by_id = {attribute(style, "styleId"): style for style in root.iterfind("{*}style")}

    def find(self, name: str, path: str) -> Element | None:
        """Finds a property that a style has, or inherits from those that it is based on."""
        seen = set()
        while name in self._by_id and name not in seen:
            seen.add(name)
            if (found := self._by_id[name].find(path)) is not None:
                return found
            name = attribute(self._by_id[name].find("{*}basedOn"))
        return None

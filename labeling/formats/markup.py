"""XML in and out, for dlib and CVAT."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, ParseError, indent

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from landmarks.errors import CuratorError

MAX_DEPTH = 64


def read_xml(path: Path) -> Element:
    depth = 0
    try:
        for event, element in iterparse(path, ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise CuratorError(f"nested deeper than the limit of {MAX_DEPTH}")
            root = element
    except DefusedXmlException as error:
        raise CuratorError("XML that declares entities is not read") from error
    except ParseError as error:
        raise CuratorError(f"not well-formed XML ({error})") from error
    return root


def write_xml(root: Element, path: Path) -> None:
    indent(root)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)


def stated_size(element: Element) -> tuple[int, int] | None:
    return (
        (int(element.attrib["width"]), int(element.attrib["height"]))
        if {"width", "height"} <= element.attrib.keys()
        else None
    )

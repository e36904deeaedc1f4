"""Building HTML and SVG as a tree, so that no name from a user can ever become markup."""

from xml.etree.ElementTree import Element


def tag(name: str, *children: Element | str | None, **attributes: object) -> Element:
    """`tag("p", "text", class_="note")`. In attributes, a closing underscore is dropped and the others are hyphens."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element

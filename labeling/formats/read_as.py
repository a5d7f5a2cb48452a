"""The words of `--read-as`. They have a module of their own so that help texts can import them quickly."""

AS_IS = "as-is"
PLAIN = "plain"  # as `--scheme`: points of the user's own, whatever their count

# In the order in which they are applied.
POINT_WORDS = {
    "two-points": "a row's four numbers are two points, not a box",
    "triples": "each point has a third number",
    "box-first": "the first four numbers are a box",
    "box-last": "the last four numbers are a box",
    "xs-then-ys": "all the x values come before all the y values",
    "yx": "y comes before x",
    "text-order": "the points are in text order: 0, 1, 10, 11 and so on",
    "text-order-1": "the points are in text order: 1, 10, 11 and so on",
    "fractions": "the numbers are fractions of the picture's sides",
    "percent": "the numbers are percentages of the picture's sides",
    "stated-size": "the pictures have been resized from the size that the file states",
    "mirrored": "the labels were made on mirrored pictures",
    "y-up": "y counts up from the bottom of the picture",
    "sides-swapped": "left and right are the other way round",
}
BOX_WORDS = {
    "xywh": "a box's last two numbers are its width and height",
    "corners": "a box's last two numbers are its far corner",
    "centre": "a box is a centre, a width and a height",
    "yxyx": "a box is top, left, bottom, right",
    "xxyy": "a box is left, right, top, bottom",
    "trbl": "a box is top, right, bottom, left",
}
WORDS = {AS_IS: "the labels are taken as they are, unchecked"} | POINT_WORDS | BOX_WORDS

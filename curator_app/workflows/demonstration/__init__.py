"""The demonstration, on faces made from two public-domain portraits."""

NAME = "demonstration"  # of its dataset and its student
SAME_PEOPLE = (
    "The demonstration's faces all show the same two people, in training too, and their labels are the teacher's. "
    "Its figures are no test error, and say nothing about real use."
)

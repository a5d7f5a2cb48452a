"""The docs' code blocks, and the files that they speak of."""

import re

from tests import made_up
from tests.helpers import ROOT


def blocks(page, language):
    return re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", (ROOT / page).read_text())


def write_docs_data(folder):
    made_up.write_300w(folder / "data/300w", {"helen/trainset": 24, "lfpw/testset": 6}, first=1000)
    made_up.write_folder(folder / "night-photos", range(1100, 1110), labelled=False, dark=True)

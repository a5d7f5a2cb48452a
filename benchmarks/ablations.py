"""GTX with each part left out, and the paper's Table 7, through `curator experiment` with the fast preset."""

import tempfile

from benchmarks.common import copy_of_base, publish
from tests.helpers import curator

# Table 7's error on 300-W's full set; with GTX where the paper gives that.
PAPER = {"LBF554": 10.62, "LBF664": 10.13, "LBF645": 10.11, "LBF555": 8.93, "LBF674": 9.72, "LBF565": 8.61}
PAPER |= {"LBF547": 10.85, "LBF686": 7.72, "LBF786": 7.90, "LBF698": 7.81}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = copy_of_base(scratch)
        rows = [[row["variant"], row["300w: error"], row["dark: error"]] for row in curator(root, "experiment", "gtx")]
        publish("gtx", ["ERT", "300-W", "low light"], rows)
        table = curator(root, "experiment", "sizes")
        rows = [
            [row["variant"], PAPER[row["variant"]], row["300w: error"], row["dark: error"], str(row["megabytes"])]
            for row in table
        ]
        publish("sizes", ["size", "the paper's 300-W", "our 300-W", "our low light", "our MB"], rows)


if __name__ == "__main__":
    main()

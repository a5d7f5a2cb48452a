"""Label files as other tools write them, made from made-up faces. None of this uses the product's writers."""

import json

import cv2
import numpy as np

from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_survey import survey
from curator_app.workflows.datasets.importing import import_dataset
from labeling.formats.listing import Listing
from labeling.formats.reading import read_dataset
from landmarks.files import write_whole
from landmarks.geometry import bounding_box, box_sides
from landmarks.images import encode_image
from landmarks.schemes import Schemes
from tests import made_up

BLANK = encode_image(np.full((60, 80), 128, np.uint8))
FIVE = Schemes()["five"]
EDGE = 0.5  # a pixel's centre in CVAT, labelme, Label Studio and YOLO, which count from the picture's edge
SIZE = (330, 250)  # of each picture, whose face is off its centre, so that no mistake maps it onto itself


def imported(workspace, path, name="set", **options):
    return import_dataset(workspace, ImportRequest(str(path), name, **options))


def surveyed(workspace, path, **options):
    """With `.faces` added: those that have a picture, in the order of the pictures' names."""
    with survey(workspace, ImportRequest(str(path), "set", **options)) as found:
        found.photos.sort(key=lambda photo: photo.name)
        found.faces = [face for photo in found.photos if photo.path for face in photo.faces]
        found.causes = " ".join(problem.cause for problem in found.problems)
        return found


def stated(folder):
    """The photos as the files state them, before the check, and the causes of the problems and notes."""
    _, photos, problems = read_dataset(Listing(folder, folder))
    return photos, " ".join(problem.cause for problem in problems)


def read(folder):
    photos, causes = stated(folder)
    assert not causes
    return photos


def scene(number, dark=False):
    """A picture of `SIZE`, and its face's points."""
    made, left, top = made_up.face(number, dark), 100 + 7 * (number % 5), 5 + 11 * (number % 4)
    margins = [(top, SIZE[1] - 192 - top), (left, SIZE[0] - 192 - left), (0, 0)]
    return np.pad(made.image, margins, "edge"), made.points + np.array([left, top], float)


def scenes(folder, numbers=range(4), dark=False):
    """Write `p<number>.jpg` for each. Returns the points by name."""
    labels = {}
    for number in numbers:
        image, labels[f"p{number}.jpg"] = scene(number, dark)
        write_whole(folder / f"p{number}.jpg", encode_image(image))
    return labels


def two_faces(folder):
    """One picture, `pair.jpg`. Returns its faces' points."""
    (first, left), (second, right) = scene(0), scene(1)
    write_whole(folder / "pair.jpg", encode_image(np.hstack([first, second])))
    return [left, right + np.array([SIZE[0], 0])]


def text(path, *lines):
    write_whole(path, "\n".join(map(str, lines)).encode())
    return path


def cells(*values):
    return ",".join(str(value) for group in values for value in np.ravel(group))


def xywh(points):
    box = bounding_box(np.asarray(points))
    return [*box[:2].tolist(), *box_sides(box).tolist()]


def triples(points, flag=2):
    return np.column_stack([points, np.broadcast_to(flag, len(points))]).ravel().tolist()


def as_csv(folder, labels, header=None, name="labels.csv"):
    return text(folder / name, *([header] if header else []), *(cells([file], own) for file, own in labels.items()))


def as_pts(folder, labels):
    for file, points in labels.items():
        made_up.write_pts((folder / file).with_suffix(".pts"), points)


def as_coco(folder, labels, name="labels.json", size=None, category=None, **more):
    sides = dict(zip(("width", "height"), size or (), strict=False))
    stored = {
        "images": [{"id": key, "file_name": file} | sides for key, file in enumerate(labels)],
        "categories": [{"id": 1, "name": "face"} | (category or {})],
        "annotations": [
            {"id": key, "image_id": key, "category_id": 1, "keypoints": triples(points)} | more
            for key, points in enumerate(labels.values())
        ],
    }
    return text(folder / name, json.dumps(stored))


def as_dlib(folder, labels, name="labels.xml", names=None):
    def image(file, points):
        left, top, width, height = (max(1, round(value)) for value in xywh(points))
        parts = zip(names or [f"{index:02}" for index in range(len(points))], points, strict=True)
        inside = "".join(f"<part name='{key}' x='{x}' y='{y}'/>" for key, (x, y) in parts)
        box = f"<box top='{top}' left='{left}' width='{width}' height='{height}'>{inside}</box>"
        return f"<image file='{file}'>{box}</image>"

    declaration = "<?xml version='1.0' encoding='ISO-8859-1'?>"
    return text(
        folder / name, declaration, "<dataset><images>", *map(image, labels, labels.values()), "</images></dataset>"
    )


def run_of(points):
    return ";".join(f"{x},{y}" for x, y in points + EDGE)


def as_cvat(folder, labels, name="annotations.xml"):
    images = (
        f'<image name="{file}"><points label="face" points="{run_of(own)}"/></image>' for file, own in labels.items()
    )
    return text(folder / name, "<annotations>", *images, "</annotations>")


def as_ljson(folder, labels):
    for file, points in labels.items():
        stored = {"version": 2, "landmarks": {"points": np.asarray(points)[:, ::-1].tolist()}}
        text((folder / file).with_suffix(".ljson"), json.dumps(stored))


def as_labelme(folder, labels):
    for file, points in labels.items():
        shapes = [
            {"label": str(key), "points": [point.tolist()], "shape_type": "point"}
            for key, point in enumerate(points + EDGE, 1)
        ]
        text((folder / file).with_suffix(".json"), json.dumps({"shapes": shapes, "imagePath": f"C:\\faces\\{file}"}))


def as_label_studio(folder, labels):
    def regions(points):
        places = enumerate(100 * (np.asarray(points, float) + EDGE) / SIZE)
        return [
            {"type": "keypointlabels", "value": {"x": x, "y": y, "keypointlabels": [f"p{key}"]}}
            for key, (x, y) in places
        ]

    tasks = [
        {"data": {"img": f"/data/upload/3/0a1b2c3d-{file}"}, "annotations": [{"result": regions(points)}]}
        for file, points in labels.items()
    ]
    return text(folder / "project-3.json", json.dumps(tasks))


def as_yolo(folder, labels):
    for file, points in labels.items():
        left, top, width, height = np.array(xywh(points)) / np.tile(SIZE, 2)
        values = [left + width / 2, top + height / 2, width, height, *triples((points + EDGE) / SIZE)]
        text((folder / file).with_suffix(".txt"), " ".join(["0", *(f"{value:.9f}" for value in values)]))


def as_deeplabcut(folder, labels, names=None):
    names = names or [f"part{index}" for index in range(len(next(iter(labels.values()))))]
    header = [cells(["scorer"], ["me"] * 2 * len(names)), cells(["bodyparts"], np.repeat(names, 2))]
    return as_csv(folder, labels, "\n".join([*header, cells(["coords"], ["x", "y"] * len(names))]))


WRITERS = {
    "csv": as_csv,
    "pts": as_pts,
    "coco": as_coco,
    "dlib": as_dlib,
    "cvat": as_cvat,
    "ljson": as_ljson,
    "labelme": as_labelme,
    "label-studio": as_label_studio,
    "yolo": as_yolo,
    "deeplabcut": as_deeplabcut,
}


def write_video(path, frames, codec="MJPG"):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame[..., ::-1].copy())
    writer.release()
    return path


def points_of(found):
    return sorted((face.points for face in found.faces), key=lambda points: np.nanmin(points[:, 0]))


def are_right(found, labels, within=0.02):
    got = [face.points for face in found.faces]
    wanted = [labels[name] for name in sorted(labels)]
    return np.shape(got) == np.shape(wanted) and np.allclose(got, wanted, atol=within, equal_nan=True)

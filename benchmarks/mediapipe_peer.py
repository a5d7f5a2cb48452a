"""MediaPipe's Face Mesh, for the pipeline's benchmarks. It runs as a script, in an environment of its own.

It is timed at its fastest. Its accuracy is measured with the refined points, without which its eyes hardly close.
"""

import json
import sys
import time

import cv2
import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh


def milliseconds_a_frame(path: str) -> float:
    frames = np.load(path)
    with FaceMesh() as mesh:
        mesh.process(np.zeros_like(frames[0]))  # loads its models
        began = time.process_time()
        for frame in frames:
            mesh.process(frame)
        return 1000 * (time.process_time() - began) / len(frames)


def faces_in(paths: list[str]) -> list[list[list[list[float]]]]:
    found = []
    with FaceMesh(static_image_mode=True, max_num_faces=4, refine_landmarks=True) as mesh:
        for path in paths:
            image = cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB)
            height, width = image.shape[:2]
            faces = mesh.process(image).multi_face_landmarks or []
            places = np.reshape([[p.x, p.y, p.z] for face in faces for p in face.landmark[:468]], (-1, 468, 3))
            found.append((places * [width, height, width] - [0.5, 0.5, 0]).round(2).tolist())
    return found


if __name__ == "__main__":
    task, argument = json.load(sys.stdin)
    json.dump({"time": milliseconds_a_frame, "find": faces_in}[task](argument), sys.stdout)

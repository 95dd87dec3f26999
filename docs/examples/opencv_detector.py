"""Feed a daemon from a YOLO model: opencv_detector.py MODEL.onnx [LABELS.txt] [--connect HOST]

The model's output must be (1, 4 + classes, anchors), as YOLOv8 and YOLO11 export it.
"""

import argparse
import sys
from pathlib import Path

import cv2
import numpy as np

from edgetrack import Client

MIN_SCORE = 0.25  # a weak detection starts no target, but confirms one
MAX_IOU, MAX_COUNT = 0.5, 100


def detect_objects(network, image, size):
    """Return x, y, w, h boxes in the image's pixels, their scores, and their class indices."""
    height, width = image.shape[:2]
    length = max(width, height)
    square = np.full((length, length, 3), 114, np.uint8)
    square[:height, :width] = image
    network.setInput(cv2.dnn.blobFromImage(square, 1 / 255, (size, size), swapRB=True))
    output = network.forward()
    if output.ndim != 3 or not 4 < output.shape[1] < output.shape[2]:
        sys.exit(f"expected an output of shape (1, 4 + classes, anchors), not {output.shape}")
    boxes, class_scores = output[0, :4].T * length / size, output[0, 4:]
    boxes[:, :2] -= boxes[:, 2:] / 2
    scores, classes = class_scores.max(axis=0), class_scores.argmax(axis=0)
    indices = list(cv2.dnn.NMSBoxes(boxes, scores, MIN_SCORE, MAX_IOU))[:MAX_COUNT]
    return boxes[indices], scores[indices], classes[indices]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("labels", nargs="?", type=Path, help="a class name on each line")
parser.add_argument("--size", type=int, default=640, help="of the model's square input")
parser.add_argument("--connect", default="127.0.0.1")
args = parser.parse_args()
network = cv2.dnn.readNet(args.model)
lines = args.labels.read_text("utf-8-sig").splitlines() if args.labels else []
names = dict(enumerate(filter(str.strip, lines)))

with Client(args.connect) as client:
    while True:
        try:
            snapshot = client.get_snapshot()
            if snapshot.message["source"] != "ok":
                client.receive()  # wait for a heartbeat
                continue
            image = cv2.imdecode(np.frombuffer(snapshot.jpeg, np.uint8), cv2.IMREAD_COLOR)
            boxes, scores, classes = detect_objects(network, image, args.size)
            labels = [names.get(index, index) for index in classes]
            # With the frame's number, it does not matter that the objects have moved meanwhile.
            ids = client.submit_detections(boxes, scores, labels, frame=snapshot.message["frame"])
            print(
                *(f"#{id} {label}" for id, label in zip(ids, labels, strict=True) if id), flush=True
            )
        except (TimeoutError, ValueError) as error:  # the daemon is down, or the frame has expired
            print(error, file=sys.stderr)

"""Track the people that the Raspberry Pi AI Camera detects: ai_camera.py MODEL.rpk [ENDPOINT]

The model must do its own post-processing, as those named *_pp.rpk in imx500-models do.
"""

import sys

from picamera2 import Picamera2
from picamera2.devices import IMX500

import edgetrack

MIN_SCORE = 0.3  # a weak detection starts no target, but confirms one

imx500 = IMX500(sys.argv[1])  # before Picamera2, as it selects the camera's firmware
intrinsics = imx500.network_intrinsics
if not intrinsics or intrinsics.task != "object detection" or intrinsics.postprocess:
    sys.exit(f"{sys.argv[1]} is not a detector with built-in post-processing")
intrinsics.update_with_defaults()
names = intrinsics.labels or []
if intrinsics.ignore_dash_labels:
    names = [name for name in names if name and name != "-"]


def convert_outputs(outputs, metadata, camera):
    """Return x, y, w, h boxes in the main stream's pixels, their scores, and their labels."""
    corners, scores, classes = outputs[0].reshape(-1, 4), outputs[1].ravel(), outputs[2].ravel()
    if intrinsics.bbox_normalization:
        corners = corners / imx500.get_input_size()[1]
    if intrinsics.bbox_order == "xy":
        corners = corners[:, [1, 0, 3, 2]]
    keep = scores >= MIN_SCORE
    boxes = [imx500.convert_inference_coords(row, metadata, camera) for row in corners[keep]]
    labels = [names[index] if index < len(names) else index for index in map(int, classes[keep])]
    return boxes, scores[keep], labels


publish = sys.argv[2] if len(sys.argv) > 2 else None
with (
    Picamera2(imx500.camera_num) as camera,
    edgetrack.Server(publish=publish, acquire_labels=["person"]) as server,
    edgetrack.Client(server.publish) as client,
):
    stream = {"size": (640, 480), "format": "RGB888"}  # B, G, R in memory
    controls = {"FrameRate": intrinsics.inference_rate}
    camera.configure(camera.create_video_configuration(stream, controls=controls, buffer_count=12))
    imx500.show_network_fw_progress_bar()
    camera.start()
    if intrinsics.preserve_aspect_ratio:
        imx500.set_auto_aspect_ratio()
    while True:
        (image,), metadata = camera.capture_arrays(["main"])
        frame = server.push_frame(image, metadata["SensorTimestamp"])
        if outputs := imx500.get_outputs(metadata):  # None in a frame without a result
            try:
                client.submit_detections(*convert_outputs(outputs, metadata, camera), frame=frame)
            except (TimeoutError, ValueError) as error:  # tracking has fallen behind
                print(error, file=sys.stderr)

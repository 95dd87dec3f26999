"""Run the daemon inside a program that owns a picamera2 camera: own_camera.py [ENDPOINT]"""

import sys

from picamera2 import Picamera2

import edgetrack

publish = sys.argv[1] if len(sys.argv) > 1 else None
with Picamera2() as camera, edgetrack.Server(publish=publish) as server:
    # libcamera's RGB888 is B, G, R in memory, which is the order that edgetrack expects.
    camera.configure(camera.create_video_configuration({"size": (640, 480), "format": "RGB888"}))
    camera.start()
    while True:
        (image,), metadata = camera.capture_arrays(["main"])
        frame = server.push_frame(image, metadata["SensorTimestamp"])
        # Run your detector on `image` here, as ai_camera.py does, and submit with `frame`.

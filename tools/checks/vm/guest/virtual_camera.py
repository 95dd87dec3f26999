"""Lets picamera2 drive libcamera's virtual camera, which has no raw stream and fills only buffers
of its own. picamera2 imports this last; edgetrack runs unchanged."""

import mmap

from libcamera import Transform
from picamera2 import Picamera2, utils
from picamera2.allocators import LibcameraAllocator
from picamera2.allocators.allocator import Sync

open_camera = Picamera2.__init__


def open_virtual_camera(camera: Picamera2, number: int) -> None:
    open_camera(camera, number)
    camera.allocator = LibcameraAllocator(camera.camera)
    camera.sensor_modes_ = [{"format": "NV12"}]


def map_whole_planes(sync: Sync) -> mmap.mmap:
    planes = sync._Sync__fb.planes
    sync._Sync__mm = mmap.mmap(planes[0].fd, sum(plane.length for plane in planes))
    return sync._Sync__mm


Picamera2.__init__ = open_virtual_camera
Picamera2._get_raw_modes = lambda camera: [{"format": "NV12", "size": (640, 480)}]
Sync.__enter__ = map_whole_planes
# It silently ignores flips, whereas a real camera reports that it cannot flip.
utils.orientation_to_transform = lambda orientation: Transform()

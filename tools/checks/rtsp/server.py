"""An RTSP camera on loopback: GStreamer's server, with H.264 and digest authentication.

/usr/bin/python3 tools/checks/rtsp/server.py PORT PASSWORD IMAGE_PATTERN WIDTH HEIGHT
"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

port, password, image_pattern, width, height = sys.argv[1:]
Gst.init()

factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    f'( multifilesrc location="{image_pattern}" loop=true caps=image/jpeg,framerate=15/1 ! jpegdec '
    f"! videoscale ! video/x-raw,width={width},height={height} "
    "! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=15 ! rtph264pay name=pay0 )"
)
role = "viewer, media.factory.access=true, media.factory.construct=true"
factory.add_role_from_structure(Gst.Structure.new_from_string(role))

token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "viewer")
auth = GstRtspServer.RTSPAuth()
auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
auth.add_digest("admin", password, token)

server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(auth)
server.get_mount_points().add_factory("/live", factory)
server.attach()
print("listening", flush=True)
GLib.MainLoop().run()

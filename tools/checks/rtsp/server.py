"""An RTSP camera on loopback: GStreamer's server, sending a video as H.264 behind a login.

/usr/bin/python3 tools/checks/rtsp/server.py PORT PASSWORD IMAGES WIDTH HEIGHT
"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

port, password, images, width, height = sys.argv[1:]
Gst.init()

factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    f'( multifilesrc location="{images}" loop=true caps=image/jpeg,framerate=15/1 ! jpegdec '
    f"! videoscale ! video/x-raw,width={width},height={height} "
    "! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=15 ! rtph264pay name=pay0 )"
)
role = "viewer, media.factory.access=true, media.factory.construct=true"
factory.add_role_from_structure(Gst.Structure.new_from_string(role))

token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "viewer")
login = GstRtspServer.RTSPAuth()
login.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
login.add_digest("admin", password, token)

server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(login)
server.get_mount_points().add_factory("/live", factory)
server.attach()
print("listening", flush=True)
GLib.MainLoop().run()

import time
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np

from edgetrack.stream import sender as sender_module
from edgetrack.stream.destination import Destination
from edgetrack.stream.encoder import SOFTWARE_CODEC, StreamEncoder


def test_sender_disconnects_from_server_that_stops_reading(find_free_port, monkeypatch, caplog):
    monkeypatch.setattr(sender_module, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(sender_module, "RETRY_SECONDS", 0.05)
    url = f"rtsp://127.0.0.1:{find_free_port()}/camera"
    sender = sender_module.StreamSender(Destination.parse(url))
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    frame = av.VideoFrame.from_ndarray(noise, "bgr24")
    (keyframe,) = StreamEncoder(SOFTWARE_CODEC, 10**8).encode_frame(frame, 0)
    options = {"rtsp_flags": "listen", "listen_timeout": "60", "probesize": "32"}
    with ThreadPoolExecutor(1) as executor:
        server = executor.submit(av.open, url, options=options)  # nothing reads it afterwards
        for index in range(5000):
            packet = av.Packet(bytes(keyframe))
            packet.pts = packet.dts = 3000 * index
            packet.time_base, packet.is_keyframe = keyframe.time_base, True
            sender.send_packet(packet, (320, 240))
            if "the receiver has stalled" in caplog.text and server.done():
                break
            time.sleep(0.01)
        server.result().close()
    assert "the receiver has stalled" in caplog.text

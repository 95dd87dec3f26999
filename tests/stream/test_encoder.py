import av
import numpy as np
import pytest

from edgetrack.stream import encoder as encoder_module
from edgetrack.stream.encoder import SOFTWARE_CODEC, ParameterSetRepeater, StreamEncoder


def encode_images(images, fps=30, bit_rate=500_000):
    encoder = StreamEncoder(SOFTWARE_CODEC, bit_rate)
    frames = (av.VideoFrame.from_ndarray(image, "bgr24") for image in images)
    return [encoder.encode_frame(frame, 5 + index / fps) for index, frame in enumerate(frames)]


def decode_packets(packets):
    decoder = av.CodecContext.create("h264", "r")
    return [frame for packet in packets for frame in decoder.decode(av.Packet(bytes(packet)))]


@pytest.mark.parametrize("fps", [4, 30, 90])
def test_encoder_has_no_frame_delay_and_keeps_bit_rate_and_keyframe_interval(fps):
    images = np.random.default_rng(0).integers(0, 256, (3 * fps, 120, 160, 3), np.uint8)
    packets = [packet for (packet,) in encode_images(images, fps)]
    assert 0.6 < 8 * sum(packet.size for packet in packets[fps:]) / 2 / 500_000 < 1.15
    indices = [index for index, packet in enumerate(packets) if packet.is_keyframe]
    assert np.diff([*indices, len(packets)]).max() <= fps / 2
    assert len(decode_packets(packets[indices[-1] :])) == len(packets) - indices[-1]


def test_encoder_adapts_to_new_and_odd_size():
    images = [np.zeros(shape, np.uint8) for shape in [(120, 160, 3), (121, 161, 3), (60, 80, 3)]]
    frames = decode_packets(packet for (packet,) in encode_images(images))
    assert [(frame.width, frame.height) for frame in frames] == [(160, 120), (160, 120), (80, 60)]


def test_repeater_makes_bare_keyframe_decodable(make_frame):
    data = bytes(encode_images([make_frame(0).image])[0][0])
    start = data.index(b"\0\0\1\x65")
    repeater = ParameterSetRepeater()
    assert repeater.process_packet(data[:start]) == (data[:start], False)
    repeated, is_keyframe = repeater.process_packet(data[start:])
    assert is_keyframe and len(decode_packets([repeated])) == 1


@pytest.mark.parametrize(
    ("hardware_codec", "is_selected"), [(SOFTWARE_CODEC, True), ("mpeg2video", False), ("x", False)]
)
def test_select_codec_requires_hardware_to_reproduce_frame(
    hardware_codec, is_selected, monkeypatch, make_frame
):
    open_codec = encoder_module.open_codec
    monkeypatch.setattr(
        encoder_module, "open_codec", lambda _, *arguments: open_codec(hardware_codec, *arguments)
    )
    frame = av.VideoFrame.from_ndarray(make_frame(0).image, "bgr24").reformat(format="yuv420p")
    assert (encoder_module.select_codec(frame, 2_000_000) != SOFTWARE_CODEC) == is_selected

import subprocess
import sys
import urllib.error
import urllib.request

import av
import pytest


def test_stream_is_annotated_and_follows_the_access_rules(start_daemon, make_clip, tmp_path):
    make_clip(tmp_path / "clip", 1)
    daemon = start_daemon("--source", tmp_path / "clip", "--loop", "--box", "20,30,24,24")
    command = [sys.executable, "-m", "edgetrack", "ui", "--connect", daemon.publish, "--port", "0"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as ui:
        try:
            url = ui.stdout.readline().split()[1] + "stream.mjpg"
            for query, headers, expected in [
                ("", {"Host": "other.invalid"}, 403),
                ("", {"Sec-Fetch-Site": "cross-site"}, 403),
                ("?fps=0", {}, 400),
            ]:
                with pytest.raises(urllib.error.HTTPError) as error_info:
                    opener.open(urllib.request.Request(url + query, headers=headers))
                assert error_info.value.code == expected
            with opener.open(url + "?fps=99", timeout=60) as response:
                with av.open(response, "r", "mpjpeg", {"analyzeduration": "1"}) as container:
                    frames = container.decode(video=0)
                    image = [next(frames) for _ in range(3)][-1].to_ndarray(format="bgr24")
                assert image.shape == (120, 160, 3)
                assert image[29:32, 24:40, 1].max(axis=0).min() > 170, "the box's top edge"
                daemon.stop()
                ui.terminate()  # an open stream must not block the exit
                assert ui.wait(30) == 0
        finally:
            ui.kill()
        assert not ui.stderr.read()

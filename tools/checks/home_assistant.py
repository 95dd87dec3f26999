"""Runs the real Home Assistant against `edgetrack mqtt`, in a network namespace of its own.

It needs root, `edgetrack`, `mosquitto` and `ip` on PATH, and a Python that Home Assistant supports:

    python3.14 -m venv ha
    ha/bin/pip install homeassistant paho-mqtt aiohasupervisor ifaddr PyTurboJPEG SQLAlchemy \\
        fnv-hash-fast psutil-home-assistant av numpy
    sudo env PATH="$PATH" ha/bin/python tools/checks/home_assistant.py
"""

import asyncio
import getpass
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import yaml

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorials/home-assistant.md").read_text()
BROKER_PORT, TIMEOUT_SECONDS = 1883, 60
BALLOON_BOX, HILL_BOX = "165,101,59,82", "560,380,60,60"  # of the demo; the second never moves


def read_tutorial_block(language: str) -> str:
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)[0]


async def wait_until(predicate: Callable[[], object]) -> None:
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not predicate():
            await asyncio.sleep(0.05)


async def start_home_assistant(directory: Path) -> Any:
    from homeassistant import auth, bootstrap, config_entries, core, loader
    from homeassistant.core_config import async_process_ha_core_config
    from homeassistant.setup import async_setup_component

    (directory / "configuration.yaml").write_text("{}")
    hass = core.HomeAssistant(str(directory))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    config = {"automation": [yaml.safe_load(read_tutorial_block("yaml"))]}
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    await async_process_ha_core_config(hass, {})
    for domain in "homeassistant", "http", "event", "image", "automation", "mqtt":
        assert await async_setup_component(hass, domain, config), domain
    await hass.async_start()
    flows = hass.config_entries.flow
    flow = await flows.async_init("mqtt", context={"source": "user"})
    if flow["type"] == "menu":
        flow = await flows.async_configure(flow["flow_id"], {"next_step_id": "broker"})
    options = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
    broker = {"broker": "127.0.0.1", "port": BROKER_PORT, "other_settings": options}
    assert (await flows.async_configure(flow["flow_id"], broker))["type"] == "create_entry"
    return hass


class Scenario:
    def __init__(self, directory: Path, stack: ExitStack) -> None:
        self.failure_count = 0
        self._directory, self._stack = directory, stack
        self._changes: list[tuple[str, str | None]] = []  # each is a row of the recorder
        self._notified_images: list[bytes] = []
        (directory / "porch.toml").write_text(read_tutorial_block("toml"))
        (directory / "mosquitto.conf").write_text(
            f"listener {BROKER_PORT} 127.0.0.1\nallow_anonymous true\nuser {getpass.getuser()}\n"
            f"persistence true\npersistence_location {directory}/\n"
        )

    def start(self, *command: object) -> subprocess.Popen[bytes]:
        arguments, output = list(map(str, command)), subprocess.DEVNULL
        process = subprocess.Popen(arguments, cwd=self._directory, stdout=output, stderr=output)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def start_camera(self, port: int, *flags: str) -> subprocess.Popen[bytes]:
        endpoint = f"127.0.0.1:{port}"
        self.start("edgetrack", "mqtt", "--broker", "127.0.0.1", "--connect", endpoint)
        return self.start(
            "edgetrack", "run", "--source=demo", "--loop", "--publish", endpoint, *flags
        )

    async def run_python(self, code: str) -> None:
        """Run `code` with edgetrack's own Python, and the first daemon's `client`."""
        python = Path(shutil.which("edgetrack") or "").with_name("python")
        process = self.start(
            python, "-c", f"import edgetrack; client = edgetrack.Client(timeout=9); {code}"
        )
        assert await asyncio.to_thread(process.wait) == 0, code

    def check(self, description: str, is_true: object) -> None:
        print("PASS" if is_true else "FAIL", description, flush=True)
        self.failure_count += not is_true

    def get_state(self, entity_id: str) -> str | None:
        return getattr(self._hass.states.get(entity_id), "state", None)

    def get_door_image(self) -> bytes:
        return self._hass.data["image"].get_entity("image.porch_door")._last_image

    async def run(self) -> None:
        from homeassistant.core import callback

        broker = self.start("mosquitto", "-c", "mosquitto.conf")
        await asyncio.sleep(1)
        self._hass = hass = await start_home_assistant(self._directory)

        @callback
        def record_change(event: Any) -> None:
            self._changes.append((event.data["entity_id"], self.get_state(event.data["entity_id"])))

        @callback
        def record_notification(call: Any) -> None:
            self._notified_images.append(self.get_door_image())

        hass.bus.async_listen("state_changed", record_change)
        hass.services.async_register("notify", "mobile_app_phone", record_notification)
        try:
            await self.check_tutorial()
            await self.check_static_target()
            await self.check_broker_outage(broker)
            await self.check_second_camera()
        finally:
            await hass.async_stop()

    async def check_tutorial(self) -> None:
        daemon = self.start_camera(5555, "--config", "porch.toml")
        await wait_until(lambda: self._notified_images)
        await asyncio.sleep(25)  # the balloon returns every 10 s
        self.check("one visit gives one notification", len(self._notified_images) == 1)
        self.check("it reads the event's image", self._notified_images == [self.get_door_image()])
        self.check(
            "an acquired target has no entity", not any("target_" in e for e, _ in self._changes)
        )
        daemon.terminate()
        await wait_until(lambda: self.get_state("binary_sensor.porch_door") == "unavailable")
        door_states = [state for each, state in self._changes if each == "binary_sensor.porch_door"]
        self.check(
            "a stop does not clear the zone", door_states[-3:] == ["on", "unknown", "unavailable"]
        )

    async def check_static_target(self) -> None:
        self.start(
            "edgetrack", "run", "--source=demo", "--loop", "--camera=porch", "--box", HILL_BOX
        )
        await wait_until(lambda: self.get_state("sensor.porch_target_1") == "tracking")
        await self.run_python("client.set_zone('sky', [(0, 0), (99, 0), (0, 99)])")
        await wait_until(lambda: self.get_state("binary_sensor.porch_sky") == "off")
        await asyncio.sleep(2)
        self._changes.clear()
        await asyncio.sleep(15)
        self.check("a static target changes no entity", not self._changes)
        await self.run_python("client.remove_zone('sky')")
        await wait_until(lambda: self.get_state("binary_sensor.porch_sky") is None)
        self.check(
            "a removed zone is never on", ("binary_sensor.porch_sky", "on") not in self._changes
        )

    async def check_broker_outage(self, broker: subprocess.Popen[bytes]) -> None:
        await self.run_python("client.set_zone('door', [(0, 0), (99, 0), (0, 99)])")
        await wait_until(lambda: self.get_state("image.porch_door"))
        await asyncio.sleep(2)
        self._notified_images.clear()
        broker.send_signal(signal.SIGTERM)
        await asyncio.to_thread(broker.wait)
        await self.run_python("client.set_zone('door', [(0, 0), (2000, 0), (0, 2000)])")
        await asyncio.sleep(3)
        self.start("mosquitto", "-c", "mosquitto.conf")
        await wait_until(lambda: self.get_state("binary_sensor.porch_door") == "on")
        await asyncio.sleep(15)
        self.check("an entry during a broker outage is notified", len(self._notified_images) == 1)

    async def check_second_camera(self) -> None:
        self._changes.clear()
        self.start_camera(5565, "--camera=porch", "--box", BALLOON_BOX)
        await wait_until(lambda: any(e.endswith("target_1") for e, _ in self._changes))
        is_separate = all(re.search(r"\.porch_[0-9a-f]{6}_", each) for each, _ in self._changes)
        self.check("a second camera of the same name is another device", is_separate)


def main() -> None:
    os.unshare(os.CLONE_NEWNET)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    logging.basicConfig(level=logging.ERROR)
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        scenario = Scenario(Path(directory), stack)
        asyncio.run(scenario.run())
    sys.exit(bool(scenario.failure_count))


if __name__ == "__main__":
    main()

"""Assembles a daemon from its settings."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

import cv2

from edgetrack.daemon.command_handler import CommandHandler
from edgetrack.daemon.control_server import ControlServer
from edgetrack.daemon.frame_loop import FrameLoop
from edgetrack.daemon.settings import Settings, wrap_settings_errors
from edgetrack.daemon.sockets import bind_sockets, disconnect_revoked_clients
from edgetrack.daemon.status import build_status
from edgetrack.daemon.storage import open_storage
from edgetrack.daemon.systemd import SystemdNotifier
from edgetrack.daemon.wakeup import Wakeup, Worker
from edgetrack.multitarget.multi_tracker import MultiTracker
from edgetrack.sources.capture import CaptureThread
from edgetrack.sources.factory import open_source
from edgetrack.sources.source import Source

log = logging.getLogger(__name__)


@dataclass
class Daemon:
    loop: FrameLoop
    liveness_checks: dict[str, Callable[[], bool]] = field(default_factory=dict)

    def run(self, stop_event: threading.Event, notifier: SystemdNotifier | None = None) -> None:
        """Run the frame loop on the calling thread. Raises OSError if a worker thread dies."""

        def check_health() -> None:
            for name, is_alive in self.liveness_checks.items():
                if not is_alive():
                    raise OSError(f"stopping, because the {name} thread has died")
            if notifier and not self.loop.capture.is_hung:
                notifier.notify_watchdog()

        self.loop.run(stop_event, check_health)


def serve(settings: Settings, stop_event: threading.Event) -> None:
    """Run a daemon as a process's only task, until its source ends or `stop_event` is set."""
    cv2.setNumThreads(0)  # before any image is processed, or OpenCV's pool starts and stays
    with wrap_settings_errors():
        source = open_source(settings.source, settings.source_settings)
    with open_daemon(settings, source) as daemon:
        notifier = SystemdNotifier()
        notifier.send("READY=1")
        daemon.run(stop_event, notifier)
        notifier.send("STOPPING=1")


@contextmanager
def open_daemon(settings: Settings, source: Source) -> Iterator[Daemon]:
    multi_tracker = MultiTracker(settings.tracking_config, camera_model=settings.camera_model)
    with ExitStack() as stack:
        sockets = stack.enter_context(bind_sockets(settings))
        storage = stack.enter_context(open_storage(settings))
        capture = CaptureThread(source)
        loop = FrameLoop(
            settings.camera,
            capture,
            multi_tracker,
            sockets.publisher,
            storage.zone_store.zones,
            storage.event_log,
        )
        stack.callback(loop.commands.close)
        workers = storage.attach(loop)
        if not any(multi_tracker):
            loop.initial_boxes = settings.box
        elif settings.box:
            log.info(
                "ignoring box, as saved targets were restored; `edgetrack select` replaces them"
            )
        get_status = partial(build_status, loop, storage, time.monotonic())
        if settings.metrics:
            from edgetrack.daemon.metrics import serve_metrics

            stack.enter_context(serve_metrics(settings.metrics, get_status))
        workers["control relay"] = sockets.control.run
        handler = CommandHandler(loop, storage.zone_store, get_status)
        workers["control"] = ControlServer(handler, sockets.control).run
        stack.enter_context(capture)
        if sockets.authorizer:
            workers["key monitor"] = partial(disconnect_revoked_clients, sockets, loop.commands)
        daemon = Daemon(loop, dict(sockets.liveness_checks))
        for name, worker in workers.items():
            thread = stack.enter_context(run_worker_thread(name, worker))
            daemon.liveness_checks[name] = thread.is_alive
        stack.callback(loop.commands.close)  # first, or a worker could wait for the stopped loop
        log.info(
            "%s: publishing on %s, commands on %s%s",
            source.name,
            settings.publish,
            settings.control,
            ", for clients with keys" if sockets.publisher.curve_server else "",
        )
        yield daemon


@contextmanager
def run_worker_thread(name: str, worker: Worker) -> Iterator[threading.Thread]:
    with closing(Wakeup()) as stop:
        thread = threading.Thread(target=worker, args=[stop], name=name)
        thread.start()
        try:
            yield thread
        finally:
            stop.set()
            thread.join()

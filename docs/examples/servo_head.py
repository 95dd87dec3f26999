"""Keep the first target centered with two hobby servos: servo_head.py [ENDPOINT]

See ../tutorials/pan-tilt.md. Run it on the host of a daemon that has a field of view.
"""

import signal
import sys
import time
from contextlib import suppress

from rpi_hardware_pwm import HardwarePWM

from edgetrack import Client
from edgetrack.bridges.pan_tilt import AngleController

# Pan, then tilt. Right and down are positive.
LIMITS = (-80, 80), (-45, 45)  # degrees
MICROSECONDS_PER_DEGREE = -10.0, 10.0  # change a sign if that servo turns away from the target
CENTER_MICROSECONDS, FREQUENCY_HZ = 1500, 50
DELAY_SECONDS = 0.08  # from a command until the servos have executed it


def compute_duty_cycle(microseconds):
    return 100 * microseconds / 1e6 * FREQUENCY_HZ


signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the servos are stopped
servos = [HardwarePWM(channel, FREQUENCY_HZ) for channel in (0, 1)]  # GPIO 12 and 13
controller = AngleController(delay=DELAY_SECONDS)
with Client(*sys.argv[1:]) as client, suppress(KeyboardInterrupt):
    try:
        for servo in servos:
            servo.start(compute_duty_cycle(CENTER_MICROSECONDS))
        while True:
            with suppress(TimeoutError):  # without messages, the servos hold their angles
                message = client.receive()
                target, captured_ns = next(iter(message["targets"]), None), message["captured_ns"]
                angles = controller.compute_angles(target, captured_ns, time.monotonic(), LIMITS)
                for servo, angle, scale in zip(
                    servos, angles, MICROSECONDS_PER_DEGREE, strict=True
                ):
                    servo.change_duty_cycle(compute_duty_cycle(CENTER_MICROSECONDS + scale * angle))
    finally:
        for servo in servos:
            servo.stop()

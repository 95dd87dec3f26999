"""Print each target's box, with nothing but pyzmq: subscribe.py [ENDPOINT]"""

import sys

import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.setsockopt(zmq.CONFLATE, 1)  # only the newest message; set it before connecting
socket.setsockopt(zmq.SUBSCRIBE, b"")
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555")

while True:
    if not socket.poll(1000):
        print("the daemon is away", flush=True)
        continue
    message = socket.recv_json()
    for target in message["targets"]:
        print(message["frame"], target["id"], target["state"], *target["box"] or [], flush=True)

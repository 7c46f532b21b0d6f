"""Publishes batches over libzmq, on the sockets that vLLM and SGLang use.

Usage: publisher.py bind|connect ENDPOINT REPLAY_ENDPOINT TOPIC

Each line of input is "send" or "drop", and a batch in base64. A dropped batch
takes a sequence number and can be replayed, but is not published.
"""

import base64
import collections
import sys
import threading

import zmq

mode, endpoint, replay_endpoint, topic = sys.argv[1:]
context = zmq.Context()
kept = collections.deque(maxlen=10_000)

events = context.socket(zmq.PUB)
events.set_hwm(100_000)
getattr(events, mode)(endpoint)
replay = context.socket(zmq.ROUTER)
replay.bind(replay_endpoint)
print("events at", events.last_endpoint.decode(), "replay at", replay.last_endpoint.decode(), flush=True)


def answer_replays():
    while True:
        client, _, first = replay.recv_multipart()
        for seq, batch in kept.copy():
            if seq >= first:
                replay.send_multipart([client, b"", seq, batch])
        replay.send_multipart([client, b"", b"\xff" * 8, b""])


threading.Thread(target=answer_replays, daemon=True).start()
for number, line in enumerate(sys.stdin):
    action, text = line.split()
    seq, batch = number.to_bytes(8, "big"), base64.b64decode(text)
    kept.append((seq, batch))
    if action == "send":
        events.send_multipart([topic.encode(), seq, batch])

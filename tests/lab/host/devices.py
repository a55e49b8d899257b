"""Tells which MIG instances and AMD cards a job can open, for the labs that tests/labs/fake-gpus.sh has given some."""

import re

OPEN_DEVICES = (
    "for file in /dev/nvidia-caps/*0 /dev/dri/render*; do if (: <$file) 2>/dev/null; then echo opens $file; fi; done"
)


def opened_devices(output):
    """Such as {"gi1"} or {"renderD140"}."""
    return {re.sub(r"nvidia-cap(\d)0", r"gi\1", name) for name in re.findall(r"opens \S+/(\S+)", output)}


def recorded_devices(gpus):
    def name(card):
        return f"renderD{card['minor']}" if card["make"] == "amd" else "gi" + card["uuid"].split("/")[1]

    return {name(card) for card in gpus if card["make"] == "amd" or card["parent"]}

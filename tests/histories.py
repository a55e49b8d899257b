"""Seeded histories, as `berth history import` reads them."""

import json
import random
from datetime import datetime, timezone

START = 1_772_400_000


def stamp(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def card(host, index):
    uuid = f"GPU-{(host * 64 + index + 1) * 0x9E3779B1 % 2**32:08x}-0000-4000-8000-{host:06x}{index:06x}"
    return {"uuid": uuid, "host": f"n{host}", "index": index, "pci": f"0000:{index + 1:02x}:00.0", "model": "A100"}


def record(job, cards, state="COMPLETED", start=None, length=600, **more):
    start = START + 700 * job if start is None else start
    times = {"start": stamp(start), "end": stamp(start + length)}
    return (
        {"engine": "slurm", "job": str(job), "user": "alice", "name": "train", "state": state, "gpus": cards}
        | times
        | more
    )


def site(jobs, hosts=2, per_host=4, bad=(), seed=1):
    """Jobs that never overlap on a card. Those on a card in `bad` fail 35% more often."""
    rng = random.Random(seed)
    cards = [[card(host, index) for index in range(per_host)] for host in range(hosts)]
    free = [[START] * per_host for _ in range(hosts)]
    work = [
        (user, name, rng.uniform(0.01, 0.1)) for user in ("alice", "bob", "carol", "dave") for name in ("train", "eval")
    ]
    for job in range(1, jobs + 1):
        host = job % hosts
        places = sorted(range(per_host), key=free[host].__getitem__)[: rng.choice((1, 1, 1, 2))]
        own = [cards[host][place] for place in places]
        user, name, risk = rng.choice(work)
        fails = rng.random() < risk or (any(each in bad for each in own) and rng.random() < 0.35)
        state = "FAILED" if fails else rng.choices(("COMPLETED", "CANCELLED", "TIMEOUT"), (30, 2, 1))[0]
        start, length = max(free[host][place] for place in places) + rng.randrange(1, 1500), rng.randrange(600, 9000)
        for place in places:
            free[host][place] = start + length
        load = rng.randrange(3) if (user, name) == ("dave", "eval") else rng.randrange(55, 99)
        use = {
            "gpu_utilisation": load,
            "gpu_peak_memory_mib": rng.randrange(2000, 40000),
            "gpu_energy_joules": length * len(own) * (60 + 3 * load),
        }
        yield record(job, own, state, start, length, user=user, name=name, exit_code=int(fails), **use)


def lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def load(berth, records):
    berth("history", "import", "-", input=lines(records))

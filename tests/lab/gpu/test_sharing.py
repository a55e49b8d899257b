"""Several users, MIG instances, AMD cards and NUMA nodes, under real cgroups."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import FakeNvml, after, until

OPENS = "for node in {}; do dd if=$node iflag=noctty count=0 2>/dev/null && echo ${{node##*/}}; done; true"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@contextmanager
def node(machine, path, terminal):
    write(path, "")
    try:
        with machine.mounted("--bind", f"/dev/pts/{terminal}", path):
            yield
    finally:
        Path(path).unlink()


def test_the_user_who_has_had_least_goes_first_even_after_a_restart(service):
    alice, bob = service.alice, service.bob
    alice.sh("sleep 2", "--gpus", 4)
    service.root.submit("--gpus", 4, "--", *after("go"))
    order = service.top / "order"
    order.touch()
    order.chmod(0o666)
    jobs = [user.submit("--gpus", 4, "--", "sh", "-c", f"id -un >>{order}") for user in (alice, alice, bob)]
    service.root("stop")
    assert service.root.queue()[jobs[2]] == "Resources"
    assert "hours of ended jobs: alice" in alice("why", jobs[0]).stdout
    service.root.write("go")
    service.root("wait", *jobs)
    assert order.read_text().split() == ["bob", "alice", "alice"]


def test_a_mig_job_opens_its_card_and_its_own_capabilities(machine):
    cards = machine.root.json("gpus")
    split = cards[0]
    nvml = FakeNvml(machine.top / "nvml")
    lines = [f"card ok {each['uuid']} {each['minor']} 0000{each['pci']} 40960 NVIDIA A100" for each in cards]
    nvml.say(
        *lines, *(f"instance {split['uuid']} MIG-{number} {number} 4864 NVIDIA A100 MIG 1g.5gb" for number in (1, 2))
    )
    machine.root.env["LD_LIBRARY_PATH"] = str(nvml.folder)
    top = Path("/proc/driver/nvidia/capabilities")
    top.mkdir(exist_ok=True)
    caps = "/dev/nvidia-caps/nvidia-cap"
    with (
        machine.mounted("-t", "tmpfs", "caps", top),
        node(machine, f"{caps}10", 4),
        node(machine, f"{caps}11", 5),
        node(machine, f"{caps}20", 6),
        node(machine, f"{caps}21", 7),
    ):
        for number in 1, 2:
            write(top / f"gpu{split['minor']}/mig/gi{number}/access", f"DeviceFileMinor: {number}0\n")
            write(top / f"gpu{split['minor']}/mig/gi{number}/ci0/access", f"DeviceFileMinor: {number}1\n")
        machine.root.submit("--gpu-type", "1g.5gb", "--", "sleep", 600)
        script = "echo $CUDA_VISIBLE_DEVICES; " + OPENS.format(f"/dev/nvidia[0-9] {caps}*")
        assert machine.alice.sh(script, "--gpu-type", "mig").split() == [
            "MIG-2",
            f"nvidia{split['minor']}",
            "nvidia-cap20",
            "nvidia-cap21",
        ]
        assert machine.alice.sh(script, "--gpus", 1).split()[1:] == [f"nvidia{cards[1]['minor']}"]
    assert [
        (each["job"], each["gpus"][0]["parent"]) for each in machine.root.json("history", "--gpu", split["uuid"])
    ] == [("1", split["uuid"]), ("2", split["uuid"])]


def test_a_host_with_both_makes(machine):
    with (
        machine.mounted("-t", "tmpfs", "virtual", "/sys/devices/virtual"),
        node(machine, "/dev/dri/renderD140", 4),
        node(machine, "/dev/dri/renderD141", 5),
    ):
        for number in 0, 1:
            folder = f"/sys/devices/virtual/kfd/kfd/topology/nodes/{number + 1}"
            write(f"{folder}/gpu_id", f"{number + 1}\n")
            write(
                f"{folder}/properties",
                f"location_id {0xE000 + 256 * number}\nunique_id {number + 10}\ndrm_render_minor {140 + number}\n",
            )
        machine.root.submit("--gpu-type", "amd", "--", "sleep", 600)
        script = 'echo "$ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES/$CUDA_VISIBLE_DEVICES"; ' + OPENS.format(
            "/dev/nvidia[0-9] /dev/dri/renderD14?"
        )
        assert machine.alice.sh(script, "--gpu-type", "amd").split() == ["/0/0", "renderD141"]
        assert machine.alice.sh(script, "--gpus", 1).split() == ["//0", "nvidia3"]
    (card,) = machine.root.record(2)["gpus"]
    assert (card["uuid"], card["make"]) == ("GPU-000000000000000b", "amd")


ROCM_LISTS = 'echo "${ROCR_VISIBLE_DEVICES-unset}/$HIP_VISIBLE_DEVICES/$CUDA_VISIBLE_DEVICES"'


@contextmanager
def kfd_nodes(machine, *properties):
    """AMD GPUs with the render nodes 140 and up, on a host that has no other card."""
    with ExitStack() as stack:
        for hidden in "/sys/devices/virtual", "/sys/bus/pci/devices", "/proc/driver/nvidia/gpus":
            stack.enter_context(machine.mounted("-t", "tmpfs", "hidden", hidden))
        for number, own in enumerate(properties):
            stack.enter_context(node(machine, f"/dev/dri/renderD{140 + number}", 4 + number))
            folder = f"/sys/devices/virtual/kfd/kfd/topology/nodes/{number + 1}"
            write(f"{folder}/gpu_id", f"{number + 1}\n")
            write(f"{folder}/properties", f"{own}\ndrm_render_minor {140 + number}\n")
            write(f"{folder}/mem_banks/0/properties", f"heap_type 1\nsize_in_bytes {2**30}\n")
        write("/sys/bus/pci/devices/0000:e0:00.0/drm/renderD140/dev", "226:140\n")
        yield


def partitions(*ids):
    return [f"location_id {0xE000 + number}\nunique_id {own}" for number, own in enumerate(ids)]


@pytest.mark.parametrize("ids", [(10, 11, 12), (10, 10, 10)])
def test_a_confined_job_opens_only_its_own_partitions(machine, ids):
    with kfd_nodes(machine, *partitions(*ids)):
        machine.root.submit("--gpus", 1, "--", "sleep", 600)
        step = f"berth run --gpus 1 -- sh -c '{ROCM_LISTS}'"
        script = f"{ROCM_LISTS}; {step}; " + OPENS.format("/dev/dri/renderD14?")
        assert machine.alice.sh(script, "--gpus", 2).split() == ["unset/0,1/0,1", "0/0/0", "renderD141", "renderD142"]
        card, _, second, _ = machine.root.json("gpus")
        machine.root("drain", second["uuid"])
        assert [each["state"] for each in machine.root.json("gpus")] == ["split", "allocated", "drained", "free"]
        machine.root("drain", card["index"])
        assert [each["state"] for each in machine.root.json("gpus")] == ["split"] + ["drained"] * 3
    assert [each["job"] for each in machine.root.json("history", "--gpu", card["uuid"])] == ["1", "2"]
    assert [each["job"] for each in machine.root.json("history", "--gpu", second["uuid"])] == ["2"]


@pytest.mark.parametrize(("ids", "name"), [((10, 11), "GPU-000000000000000b"), ((10, 10), "1")])
def test_an_unconfined_job_is_told_its_own_partition(machine, ids, name):
    machine.root.configure('isolation = "none"')
    with kfd_nodes(machine, *partitions(*ids)):
        assert machine.root.sh(ROCM_LISTS, "--gpus", 2) == "unset/0,1/0,1\n"
        machine.root.submit("--gpus", 1, "--", "sleep", 600)
        assert machine.root.sh(ROCM_LISTS, "--gpus", 1) == f"{name}/0/0\n"


def test_an_apu_with_no_id_is_shared_and_remembered(machine):
    machine.root.configure('isolation = "none"')
    with kfd_nodes(machine, "location_id 57344\nunique_id 0\ngfx_target_version 110501"):
        lists, uuid = machine.root.sh(f"{ROCM_LISTS}; echo $BERTH_GPU_UUIDS", "--gpu-share", "512M").split()
        assert (lists, uuid[:6]) == ("unset/0/0", "BERTH-")
        machine.root("stop")
        assert [each["uuid"] for each in machine.root.json("gpus")] == [uuid]
    assert [each["job"] for each in machine.root.json("history", "--gpu", uuid[:12])] == ["1"]


def test_cpus_come_from_the_cards_numa_node_while_it_has_some(machine):
    last = max(os.sched_getaffinity(0))
    files = [path / name for path in Path("/sys/bus/pci/devices").iterdir() for name in ("numa_node", "local_cpulist")]
    machine.root.configure("cpus = 8")
    try:
        for path in files:
            path.write_text("1\n" if path.name == "numa_node" else f"{last}\n")
        script = "awk '/Cpus_allowed_list/ {print $2}' /proc/self/status"
        everywhere = subprocess.check_output(["sh", "-c", script], text=True)
        assert machine.root.sh(script, "--gpus", 1, "--cpus", 1) == f"{last}\n"
        assert machine.root.sh(script, "--gpus", 1) == everywhere
        machine.root.submit("--gpus", 1, "--cpus", 1, "--", "sleep", 600)
        until(lambda: "RUNNING" in machine.root.queue().values())
        assert machine.root.sh(script, "--gpus", 1, "--cpus", 1) == everywhere
    finally:
        for path in files:
            path.unlink()

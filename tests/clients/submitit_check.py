"""submitit runs single jobs, arrays and jobs of two tasks, cancels some, and reads their states from sacct."""

import os

import submitit
from checking import hold, need_gpus, run, stage, unlocked, until, until_held, visible_gpus

jobs = []


def report(n):
    """Runs in the job."""
    env = submitit.JobEnvironment()
    return {
        "square": n * n,
        "gpus": visible_gpus(),
        "id": env.job_id,
        "rank": env.global_rank,
        "local": env.local_rank,
        "tasks": env.num_tasks,
    }


def explode():
    raise ValueError("failing on purpose")


def need_state(job, wanted):
    def state():
        return job.get_info(mode="force").get("State", "UNKNOWN").split(" ")[0]

    until(
        f"waiting for sacct to show {job.job_id} as {wanted}",
        lambda: state() not in ("UNKNOWN", "PENDING", "RUNNING", "COMPLETING"),
    )
    assert state() == wanted, f"job {job.job_id} ended {state()}, not {wanted}"


def check(work):
    def executor(**options):
        ex = submitit.AutoExecutor(folder=work / "jobs", cluster="slurm")  # never fall back to local
        ex.update_parameters(timeout_min=5, cpus_per_task=1, mem_gb=0.25, **options)
        if os.environ.get("PARTITION"):
            ex.update_parameters(slurm_partition=os.environ["PARTITION"])
        return ex

    def keep(job):
        jobs.append(job)
        return job

    stage("submitting")
    one = executor(gpus_per_node=1)
    single = keep(one.submit(report, 7))
    failing = keep(one.submit(explode))
    array = [keep(j) for j in executor(gpus_per_node=1, slurm_array_parallelism=2).map_array(report, range(3))]
    shared = keep(executor(tasks_per_node=2, gpus_per_node=2).submit(report, 3))
    split = keep(executor(tasks_per_node=2, slurm_gpus_per_task=1).submit(report, 4))

    stage("single job")
    r = single.result()
    assert (r["square"], r["id"], r["tasks"]) == (49, single.job_id, 1), f"wrong result {r}"
    need_gpus(r["gpus"], 1)
    assert "Starting with" in (single.stdout() or ""), "srun --output file is missing or empty"

    stage("failing job")
    assert "failing on purpose" in str(failing.exception()), f"wrong exception {failing.exception()}"

    stage("array")
    for i, job in enumerate(array):
        r = job.result()
        assert (r["square"], r["id"]) == (i * i, job.job_id), f"element {i} gave {r}"
        need_gpus(r["gpus"], 1)

    for what, job, square, count in (("2 tasks sharing 2 GPUs", shared, 9, 2), ("2 tasks, 1 GPU each", split, 16, 1)):
        stage(what)
        for rank, r in enumerate(job.results()):
            assert (r["square"], r["rank"], r["local"], r["tasks"]) == (square, rank, rank, 2), f"task {rank} gave {r}"
            need_gpus(r["gpus"], count)
            assert job.task(rank).paths.stdout.exists(), f"no %t output file for task {rank}"

    stage("cancel")
    lock = work / "held"
    running = keep(one.submit(hold, str(lock)))
    waiting = keep(executor(gpus_per_node=1, slurm_dependency=f"afterany:{running.job_id}").submit(report, 0))
    need_gpus(until_held(lock), 1)
    waiting.cancel()
    running.cancel()
    until("waiting for the cancelled process to die", lambda: unlocked(lock))

    for job in [single, shared, split, *array]:
        need_state(job, "COMPLETED")
    need_state(failing, "FAILED")
    need_state(running, "CANCELLED")
    need_state(waiting, "CANCELLED")
    assert not waiting.paths.result_pickle.exists(), "the job cancelled while pending ran anyway"
    return "single, failure, array of 3, two 2-task jobs, running and pending cancel"


if __name__ == "__main__":
    run("submitit", check, lambda: {job.job_id.split("_")[0] for job in jobs})

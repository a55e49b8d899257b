"""dask-jobqueue starts workers with one and two GPUs, runs tasks on them, and cancels them while they are busy."""

import os

from checking import hold, need_gpus, queued, report, run, stage, unlocked, until, until_held

clusters = []


def check(work):
    import dask
    from dask_jobqueue import SLURMCluster
    from distributed import Client

    # No pages on the scheduler's HTTP port.
    dask.config.set({"distributed.scheduler.http.routes": [], "temporary-directory": str(work / "tmp")})

    def start(name, gpus, count):
        cluster = SLURMCluster(
            cores=1,
            processes=1,
            memory="500MB",
            walltime="00:05:00",
            death_timeout=20,
            queue=os.environ.get("PARTITION") or None,
            job_name=name,
            job_extra_directives=[f"--gres=gpu:{gpus}"],
            log_directory=str(work / "logs"),
            local_directory=str(work / "tmp"),
            scheduler_options={"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_extra_args=["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        )
        clusters.append(cluster)
        cluster.scale(jobs=count)
        client = Client(cluster, set_as_default=False)
        until(f"waiting for {count} worker(s) with {gpus} GPU(s)", lambda: len(client.nthreads()) == count)
        return cluster, client

    for name, gpus, count in (("dask-1gpu", 1, 2), ("dask-2gpu", 2, 1)):
        stage(f"submitting {name}")
        cluster, client = start(name, gpus, count)
        ids = {job.job_id for job in cluster.workers.values()}
        stage(f"tasks on {name}")
        assert queued(ids) == ids, f"squeue does not list all of {ids}"
        seen = set()
        for worker in client.nthreads():
            results = client.gather(client.map(report, range(6), workers=[worker], pure=False))
            assert [r["square"] for r in results] == [n * n for n in range(6)], f"wrong results {results}"
            for r in results:
                need_gpus(r["gpus"], gpus)
                seen.add(r["id"])
        assert seen == ids, f"tasks ran in jobs {seen}, sbatch reported {ids}"
        for i in ids:
            assert (work / "logs" / f"{name}-{i}.err").exists(), f"-e with %J did not create {name}-{i}.err"

        # Scaling down would ask workers to leave by themselves and so hide a
        # broken scancel. Job.close() is dask's own scancel call and nothing else.
        lock = work / f"{name}.held"
        busy = client.submit(hold, str(lock), pure=False)
        need_gpus(until_held(lock), gpus)
        for key in list(cluster.workers):  # keep no Job reference: cluster.close() asserts they are gone
            cluster.sync(cluster.workers[key].close)
        until("waiting for the cancelled worker to die", lambda: unlocked(lock))
        busy.cancel()
        until("waiting for cancelled jobs to leave squeue", lambda: not queued(ids))
        stage(f"closing {name}")
        client.close()
        cluster.close()
    return "2 one-GPU workers, 1 two-GPU worker, 18 tasks, busy workers cancelled"


if __name__ == "__main__":
    run("dask", check, lambda: [job.job_id for each in clusters for job in list(each.workers.values()) if job.job_id])

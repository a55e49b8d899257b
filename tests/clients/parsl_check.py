"""Parsl starts blocks with and without srun, runs tasks on them, reads their state, and cancels them."""

import os
import sys

from checking import hold, need_gpus, queued, report, run, stage, unlocked, until, until_held

providers = []
executors = []


def check(work):
    # Parsl starts its helper programs by name; they sit beside this interpreter.
    os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
    import parsl
    from parsl.executors import HighThroughputExecutor
    from parsl.jobs.states import JobState
    from parsl.launchers import SrunLauncher
    from parsl.providers import SlurmProvider

    rounds = (("srun", 1, {"gres": "gpu:1", "launcher": SrunLauncher()}), ("plain", 2, {"gpus_per_node": 2}))
    for label, gpus, options in rounds:
        stage(f"submitting {label}")
        # Parsl defaults to --exclusive, for which Slurm grants every GPU of the node.
        provider = SlurmProvider(
            partition=os.environ.get("PARTITION") or None,
            walltime="00:05:00",
            cores_per_node=1,
            mem_per_node=1,
            init_blocks=1,
            max_blocks=1,
            exclusive=False,
            **options,
        )
        providers.append(provider)
        executor = HighThroughputExecutor(
            label=label, address="127.0.0.1", provider=provider, max_workers_per_node=1, encrypted=False
        )
        executors.append(executor)
        config = parsl.Config(
            executors=[executor], run_dir=str(work / label), usage_tracking=0, strategy="none", strategy_period=0.5
        )
        dfk = parsl.DataFlowKernel(config)
        try:
            app = parsl.python_app(report, data_flow_kernel=dfk)
            stage(f"tasks on {label}")
            results = [f.result() for f in [app(n) for n in range(6)]]
            ids = list(provider.resources)
            assert [r["square"] for r in results] == [n * n for n in range(6)], f"wrong results {results}"
            for r in results:
                need_gpus(r["gpus"], gpus)
                assert [r["id"]] == ids, f"task ran in job {r['id']}, sbatch reported {ids}"

            def running():  # Parsl's own sacct (or squeue) call and parser
                state = provider.status(ids)[0].state
                assert state in (JobState.PENDING, JobState.RUNNING), f"Parsl reads the live job as {state}"
                return state == JobState.RUNNING

            until("waiting for Parsl to read the job as RUNNING", running)

            lock = work / f"{label}.held"
            parsl.python_app(hold, data_flow_kernel=dfk)(str(lock))
            need_gpus(until_held(lock), gpus)
            assert provider.cancel(ids) == [True], "scancel did not exit 0"
            until("waiting for the cancelled worker to die", lambda: unlocked(lock))
            until("waiting for the cancelled job to leave squeue", lambda: not queued(ids))
        finally:
            dfk.cleanup()
    return "1-GPU block through srun, 2-GPU block without srun, 12 tasks, status read, busy blocks cancelled"


def end_interchanges():
    for executor in executors:
        child = getattr(executor, "interchange_proc", None)
        if child is not None and child.poll() is None:
            child.kill()


if __name__ == "__main__":
    run("parsl", check, lambda: [job for each in providers for job in list(each.resources)], end_interchanges)

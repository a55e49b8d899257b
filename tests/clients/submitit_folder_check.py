"""submitit with a folder for each job, as Hydra's launcher has it. The job can start before submitit has made that."""

import sys

import submitit

executor = submitit.AutoExecutor(folder=f"{sys.argv[1]}/multirun/.submitit/%j", cluster="slurm")
executor.update_parameters(timeout_min=1, gpus_per_node=1)
single = executor.submit(pow, 2, 10)
array = executor.map_array(pow, range(4), [2] * 4)
assert [job.result() for job in [single, *array]] == [1024, 0, 1, 4, 9]
assert all("completed successfully" in job.stdout() for job in [single, *array])
print("PASS")

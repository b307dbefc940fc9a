# LSF. Run distimp on a node that may submit jobs and that the workers can reach.
# The jobs use this same Python, so install distimp on a shared disk:
#   pip install ".[jobqueue]"
module: dask_jobqueue
class: LSFCluster
kwargs:
  # queue: normal
  # project: research
  # lsf_units: mb                  # the site's unit of memory, if lsf.conf doesn't give it
  cores: 8
  memory: 32 GiB                   # `distimp plan` says what a worker needs
  processes: 1                     # one worker a job, whose threads share one copy of a window
  walltime: "04:00"                # LSF counts hours and minutes
  job_name: distimp
  log_directory: distimp-logs
  # local_directory: $TMPDIR       # a disk of the node, for data that doesn't fit in memory
  job_script_prologue:
    # - module load python
    # With Dask's own setting, a worker spends a fifth of its time mapping memory.
    - export MALLOC_TRIM_THRESHOLD_=67108864 MALLOC_MMAP_THRESHOLD_=33554432
  # interface: ib0                 # the cluster's inner network; by default all interfaces

  # TLS with keys made for this run. Without it, whoever reaches a port can run code as you.
  security: true
  shared_temp_directory: $HOME     # where the jobs read the keys, which only you can open
  scheduler_options:
    dashboard_address: 127.0.0.1:0 # HTTP has no password, so it stays on loopback
  worker_extra_args:
    - --dashboard-address=127.0.0.1:0
    # Leave before the walltime, handing data on. A single fit must take under half of this.
    - --lifetime=225m
    - --lifetime-stagger=10m
  death_timeout: 60                # a job that finds no scheduler gives its node back

# Jobs are asked for as the work needs them, and replaced as they end. `scale: 8` fixes the number.
adapt:
  minimum: 1
  maximum: 16
  interval: 5s
  wait_count: 12                   # keep an idle job for a minute, as a new one would have to queue

# Worker processes on this machine. `--cluster local` does the same with Dask's own sizes.
module: distributed
class: LocalCluster
kwargs:
  n_workers: 2
  threads_per_worker: 1
  memory_limit: auto               # or "8 GiB" each; `distimp plan` says what a worker needs
  host: 127.0.0.1
  dashboard_address: 127.0.0.1:0   # without this, Dask serves HTTP on every interface
  silence_logs: 50                 # 30 shows the workers' warnings
  # Leave Ctrl-C to distimp, which then closes the workers.
  preload: ["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"]

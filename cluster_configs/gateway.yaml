# Dask Gateway, which logs you in and gives each cluster TLS keys of its own.
#   pip install ".[gateway]"
#
# The gateway's workers need distimp. From Dask 2026.6 there are no `dask-scheduler` and
# `dask-worker` commands, which Gateway calls by default, so its administrator must set:
#   c.ClusterConfig.scheduler_cmd = ["dask", "scheduler"]
#   c.ClusterConfig.worker_cmd = ["dask", "worker"]
#   c.ClusterConfig.idle_timeout = 1800   # ends a cluster whose client was killed
module: dask_gateway
class: GatewayCluster
kwargs:
  address: https://CHANGE-ME
  auth: jupyterhub                 # reads JUPYTERHUB_API_TOKEN; or kerberos
  # proxy_address: tls://gateway.example.com:8786   # if it differs from the address
  # Options that your gateway offers; `Gateway().cluster_options()` lists them.
  # worker_cores: 8
  # worker_memory: 32

adapt:
  minimum: 1
  maximum: 16

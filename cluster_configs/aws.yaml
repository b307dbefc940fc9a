# EC2 instances, with your usual AWS credentials. Run distimp inside the VPC or over its VPN.
#   pip install ".[aws]"
#
# This uses EC2 because the library's ECS and Fargate classes call `dask-scheduler` and
# `dask-worker`, which Dask dropped in 2026.6. Give the data as an s3:// URL.
module: dask_cloudprovider.aws
class: EC2Cluster
kwargs:
  region: CHANGE-ME
  vpc: CHANGE-ME
  subnet_id: CHANGE-ME             # a private subnet, with a way out for pulling the image
  # Without a group, the library makes one that opens ports 8786 and 8787 to the internet.
  # Yours should admit only its own members and this machine.
  security_groups: [CHANGE-ME]
  use_private_ip: true             # no instance gets a public address
  security: true                   # TLS, with keys made for this run

  ami: CHANGE-ME                   # a current Ubuntu; the library's own choice is 20.04
  docker_image: CHANGE-ME          # with s3fs and your versions of Python, Dask and distimp
  iam_instance_profile: {Name: CHANGE-ME}   # lets the workers read the data
  scheduler_instance_type: m7i.large
  worker_instance_type: m7i.2xlarge         # 8 threads and 32 GiB; see `distimp plan`
  # spot: true
  auto_shutdown: true              # an instance ends when its Dask process does

  scheduler_options:
    dashboard_address: 127.0.0.1:0 # HTTP has no password, so it stays on loopback
    idle_timeout: 30m              # ends the cluster, and the bill, if this client is killed
  worker_options:
    dashboard_address: 127.0.0.1:0
    death_timeout: 300

adapt:
  minimum: 1
  maximum: 16
  interval: 10s
  wait_count: 30                   # an instance takes minutes to start, so keep an idle one for five

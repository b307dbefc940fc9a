# Machines that you reach by SSH with a key, and that are in ~/.ssh/known_hosts.
#   pip install ".[ssh]"
#
# SSH only starts the processes. Their own traffic needs TLS, or whoever reaches a port can run
# code as you. Make a key once, and copy its folder to the same path on every host:
#   mkdir -m 700 ~/.distimp-tls && cd ~/.distimp-tls
#   openssl req -x509 -newkey rsa:3072 -nodes -days 365 -subj /CN=distimp -keyout key.pem -out cert.pem
module: distributed
class: SSHCluster
kwargs:
  # The first host runs the scheduler, and each of the others a worker. A host may repeat.
  hosts: [CHANGE-ME, CHANGE-ME, CHANGE-ME]
  # connect_options: {username: quant, port: 22}
  # remote_python: /opt/distimp/bin/python   # by default the same path as here
  scheduler_options:
    protocol: tls
    port: 0
    dashboard_address: 127.0.0.1:0 # HTTP has no password, so it stays on loopback
    idle_timeout: 30m              # ends the cluster if this client is killed
  worker_options:                  # by default a worker takes all of its host's cores and memory
    protocol: tls
    dashboard_address: 127.0.0.1:0
    death_timeout: 60

# Dask's settings, which are handed to every host. $HOME is that of this machine.
config:
  distributed.comm.require-encryption: true
  distributed.comm.tls.ca-file: $HOME/.distimp-tls/cert.pem
  distributed.comm.tls.client: &keys
    cert: $HOME/.distimp-tls/cert.pem
    key: $HOME/.distimp-tls/key.pem
  distributed.comm.tls.scheduler: *keys
  distributed.comm.tls.worker: *keys

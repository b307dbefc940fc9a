# Kubernetes with the Dask operator installed, through your kubeconfig.
#   pip install ".[kubernetes]"
#
# Nothing is exposed: the service is a ClusterIP, which distimp reaches by a port-forward under
# your own login. Pods talk without TLS, so use a namespace whose NetworkPolicy admits only its
# own pods and the operator.
#
# The spec is written out because the library's own calls `dask-scheduler` and `dask-worker`,
# which Dask dropped in 2026.6. Give the data as a URL that the pods can read.
module: dask_kubernetes.operator
class: KubeCluster
kwargs:
  namespace: CHANGE-ME
  quiet: true
  resource_timeout: 600
  custom_cluster_spec:
    apiVersion: kubernetes.dask.org/v1
    kind: DaskCluster
    metadata:
      name: &name distimp          # a cluster of this name that exists is used, and left running
    spec:
      idleTimeout: 1800            # seconds; ends the cluster if this client is killed
      worker:
        replicas: 1
        spec:
          containers:
            - name: worker
              image: &image CHANGE-ME   # with the versions of Python, Dask and distimp that you have
              args:
                - dask
                - worker
                - --name=$(DASK_WORKER_NAME)
                - --nthreads=8
                - --memory-limit=32GiB  # `distimp plan` says what a worker needs
                - --dashboard-address=127.0.0.1:0
              env:                      # with Dask's own setting, mapping memory takes a fifth of the time
                - {name: MALLOC_TRIM_THRESHOLD_, value: "67108864"}
                - {name: MALLOC_MMAP_THRESHOLD_, value: "33554432"}
              resources:
                requests: &size {cpu: "8", memory: 32Gi}
                limits: *size
      scheduler:
        spec:
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler, --host=0.0.0.0]   # the pod's own addresses
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
                - {name: http-dashboard, containerPort: 8787, protocol: TCP}
              readinessProbe:
                httpGet: {port: http-dashboard, path: /health}
                periodSeconds: 1
                timeoutSeconds: 300
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: *name
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
            - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}

adapt:
  minimum: 1
  maximum: 16

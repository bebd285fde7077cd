# segvox run sgmm --corpus s3://speech/corpus --store s3://speech/store --out results \
#     --cluster examples/kubernetes.yaml
#
# Not tried on a real Kubernetes. Needs `pip install dask-kubernetes`, Dask's operator, and an image
# with the client's Python and segvox[s3]. It has no TLS: keep other tenants out of the namespace's
# network. Give the pods access to the bucket by their service account, not in this file.
class: dask_kubernetes.operator.KubeCluster
options:
  name: "segvox-{uuid}"
  namespace: speech
  image: registry.example.org/segvox:latest
  n_workers: 0
  worker_command: [dask, worker, --nthreads, "4"]
  resources:
    requests: {cpu: "4", memory: 8Gi}
    limits: {cpu: "4", memory: 8Gi}
workers: {minimum: 0, maximum: 64}

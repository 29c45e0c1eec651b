# A search on KubeRay 1.6 or later. Build and push deploy/Dockerfile, import the dataset with the
# storage configured, and then:
#   kubectl create secret generic treesearch --from-env-file=treesearch.env
#   kubectl apply --filename deploy/rayjob.yaml
# treesearch.env holds TREESEARCH_STORAGE, TREESEARCH_TRACKING_URI and the storage's AWS_ keys.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: treesearch
spec:
  entrypoint: treesearch search auto --data my-data --name my-search --budget 24h --address auto
  # Each retry gets a new cluster, on which the same command resumes the search.
  backoffLimit: 5
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    # The search asks for all that maxReplicas allows, and its last stage lets spare workers go.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # The head runs the driver and no training.
        disable-usage-stats: "true"
      template:
        spec:
          containers:
            - name: head
              image: treesearch # The name that you pushed it under.
              envFrom:
                - secretRef:
                    name: treesearch
              resources:
                requests: { cpu: "4", memory: 32Gi }
                limits: { memory: 32Gi }
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: treesearch # The name that you pushed it under.
                envFrom:
                  - secretRef:
                      name: treesearch
                resources:
                  requests: { cpu: "8", memory: 32Gi, nvidia.com/gpu: 1 }
                  limits: { cpu: "8", memory: 32Gi, nvidia.com/gpu: 1 }

# One tierstat watch for all the pods of a model, so that it sees what routing costs.
# docs/install.md says how to build the image.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine
spec:
  replicas: 4
  selector:
    matchLabels: {app: engine}
  template:
    metadata:
      labels: {app: engine}
    spec:
      containers:
        - name: vllm
          image: vllm/vllm-openai
          args:
            - --model=Qwen/Qwen3-8B
            # The engine binds these ports, so a router can subscribe beside watch.
            - '--kv-events-config={"enable_kv_cache_events":true,"publisher":"zmq","endpoint":"tcp://*:5557","replay_endpoint":"tcp://*:5657"}'
          env:
            # Without one seed for all pods, vLLM may hash the same text differently in each.
            - {name: PYTHONHASHSEED, value: "0"}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits: {nvidia.com/gpu: 1}
---
# A headless service: its name has the address of every pod.
apiVersion: v1
kind: Service
metadata:
  name: engines
spec:
  clusterIP: None
  # Otherwise one failed readiness probe would make watch forget what the pod holds.
  publishNotReadyAddresses: true
  selector: {app: engine}
  ports:
    - {name: http, port: 8000}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tierstat
spec:
  # Two of them at once would each export every engine.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: tierstat}
  template:
    metadata:
      labels: {app: tierstat}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: tierstat
          image: YOUR_REGISTRY/tierstat
          args: [watch, "dns+http://engines:8000", -replay=5657, "-listen=:2112", -every=10m]
          ports:
            - {name: tierstat, containerPort: 2112}
          resources:
            requests: {cpu: 200m, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
# For the page and /metrics: kubectl port-forward service/tierstat 2112
apiVersion: v1
kind: Service
metadata:
  name: tierstat
spec:
  selector: {app: tierstat}
  ports:
    - {name: tierstat, port: 2112}

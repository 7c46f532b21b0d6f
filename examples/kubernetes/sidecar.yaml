# vLLM with tierstat watch in the same pod. docs/install.md says how to build the image.
#
# The engine binds its event port, so any number of programs can subscribe, and a router
# that does keeps its events. If your engine has a --kv-events-config, keep its endpoint
# and add only the replay_endpoint. If it connects to its router instead of binding, watch
# fetches the events from that replay socket.
#
# SGLang takes the same endpoints in its own --kv-events-config, and needs --enable-metrics.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine
spec:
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
            # Each data-parallel rank adds its number to both ports, so they lie far apart.
            - '--kv-events-config={"enable_kv_cache_events":true,"publisher":"zmq","endpoint":"tcp://*:5557","replay_endpoint":"tcp://*:5657"}'
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits: {nvidia.com/gpu: 1}
        - name: tierstat
          image: YOUR_REGISTRY/tierstat
          args: [watch, "http://127.0.0.1:8000", -replay=5657, "-listen=:2112", -every=10m]
          # It has no readiness probe, which would take the engine out of service with it.
          ports:
            - {name: tierstat, containerPort: 2112}
          resources:
            requests: {cpu: 50m, memory: 128Mi} # 192Mi with -record
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}

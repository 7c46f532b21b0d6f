# The engines' events hold users' prompts as token ids, and anyone who reaches their ports
# can read them. This leaves those ports to watch and the router, and all others open.
# Put your router's labels below before you apply it, or the router loses its events.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: engine-events
spec:
  podSelector:
    matchLabels: {app: engine}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: tierstat}
        - podSelector:
            matchLabels: {app: YOUR_ROUTER}
    # Events and replay take 5557 to 5756: two ports for each of up to 100 ranks.
    - ports:
        - {protocol: TCP, port: 1, endPort: 5556}
        - {protocol: TCP, port: 5757, endPort: 65535}
        - {protocol: UDP, port: 1, endPort: 65535}

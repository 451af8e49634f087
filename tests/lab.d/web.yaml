# The service that must go on answering through an upgrade.
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: default }
spec:
  replicas: 2
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      affinity:
        podAntiAffinity:
          # Only preferred, so that both fit on one worker while the other is drained.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: { app: web }
      terminationGracePeriodSeconds: 7
      containers:
        - name: web
          image: lab.test/busybox:1
          command: [sh, -c, "hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"]
          readinessProbe:
            httpGet: { port: 8080 }
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # It serves on until every kube-proxy has heard that it is going.
            preStop:
              sleep: { seconds: 5 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web, namespace: default }
spec:
  minAvailable: 1
  selector:
    matchLabels: { app: web }
---
apiVersion: v1
kind: Service
metadata: { name: web, namespace: default }
spec:
  clusterIP: 10.96.0.80
  selector: { app: web }
  ports: [{ port: 80, targetPort: 8080 }]

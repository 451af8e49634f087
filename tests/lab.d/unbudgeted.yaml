# Two services that no budget protects. Their pods take 20 s to start, and serve for 5 s once they are told to go.
apiVersion: apps/v1
kind: Deployment
metadata: { name: single, namespace: default }
spec:
  replicas: 1
  selector:
    matchLabels: { app: single }
  template:
    metadata:
      labels: { app: single }
    spec:
      terminationGracePeriodSeconds: 7
      containers:
        - name: web
          image: lab.test/busybox:1
          command: [sh, -c, "sleep 20 && hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"]
          readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 2, timeoutSeconds: 2 }
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
---
apiVersion: v1
kind: Service
metadata: { name: single, namespace: default }
spec:
  clusterIP: 10.96.0.81
  selector: { app: single }
  ports: [{ port: 80, targetPort: 8080 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: pair, namespace: default }
spec:
  replicas: 2
  selector:
    matchLabels: { app: pair }
  template:
    metadata:
      labels: { app: pair }
    spec:
      terminationGracePeriodSeconds: 7
      containers:
        - name: web
          image: lab.test/busybox:1
          command: [sh, -c, "sleep 20 && hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"]
          readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 2, timeoutSeconds: 2 }
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
---
apiVersion: v1
kind: Service
metadata: { name: pair, namespace: default }
spec:
  clusterIP: 10.96.0.82
  selector: { app: pair }
  ports: [{ port: 80, targetPort: 8080 }]

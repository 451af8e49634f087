# In place of kubeadm's Corefile, whose `cache { disable }` is too new for this CoreDNS and whose `forward` needs a
# server outside the lab. An upgrade keeps a Corefile that is not the default.
apiVersion: v1
kind: ConfigMap
metadata: { name: coredns, namespace: kube-system }
data:
  Corefile: |
    .:53 {
        errors
        health {
           lameduck 5s
        }
        ready
        kubernetes cluster.local in-addr.arpa ip6.arpa {
           pods insecure
           ttl 30
        }
        cache 30
        reload
        loadbalance
    }

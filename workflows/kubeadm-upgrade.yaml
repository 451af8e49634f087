description: Upgrade a kubeadm cluster in place, over SSH.
kind: kubeadm
same_as: ./upgrade.yaml

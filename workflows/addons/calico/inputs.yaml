inputs:
  resources: { type: list, default: [], tunable: true, description: Files of your own v1 Calico resources for calicoctl to convert. }
  calicoctl: { type: string, default: calicoctl, tunable: true, description: The 3.x program that converts them. }
  calico_upgrade: { type: string, default: calico-upgrade, tunable: true, description: The program that migrates an etcd datastore. }
  apiconfigv1: { type: path, optional: true, tunable: true, description: Its configuration for the old datastore. }
  apiconfigv3: { type: path, optional: true, tunable: true, description: Its configuration for the new datastore. }
  ignore_v3_data: { type: bool, default: false, tunable: true, description: Let it write over what an earlier try left in the new datastore. }

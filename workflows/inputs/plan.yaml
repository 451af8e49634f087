inputs:
  version: { type: version, description: The Kubernetes version to upgrade to. }
  control_plane_only: { type: bool, default: false, description: Leave the workers as they are. }
  except: { type: list, default: [], tunable: true, description: Workers to leave as they are. }
  policy: { group: ./policy.yaml }
  migrating: { group: ../addons/inputs.yaml }
  known: { group: ./facts.yaml }

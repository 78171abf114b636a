# The same roll for a Compute Engine managed instance group.
- type: replace
  path: /instance_groups/name=workers/cloud
  value: {provider: gce_mig, project: ((project)), zone: ((zone)), group: ((group))}

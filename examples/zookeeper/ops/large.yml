- type: replace
  path: /instance_groups/name=zookeeper/vm_type
  value: large

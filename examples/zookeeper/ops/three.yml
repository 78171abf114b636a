- type: replace
  path: /instance_groups/name=zookeeper/instances
  value: 3

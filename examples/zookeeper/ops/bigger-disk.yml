- type: replace
  path: /instance_groups/name=zookeeper/persistent_disk
  value: 2048

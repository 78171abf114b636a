- type: replace
  path: /instance_groups/name=zookeeper/networks
  value: [{name: private}]

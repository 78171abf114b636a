- type: replace
  path: /instance_groups/name=zookeeper/jobs/name=zookeeper/properties/max_client_connections?
  value: ((max_client_connections))

# This goes last, since the other files find the group by its old name.
- type: replace
  path: /instance_groups/name=zookeeper/migrated_from?
  value: [{name: zookeeper}]
- type: replace
  path: /instance_groups/name=zookeeper/jobs/name=zookeeper/properties/group?
  value: ensemble
- type: replace
  path: /instance_groups/name=smoke-tests/jobs/name=smoke-tests/properties/group?
  value: ensemble
- type: replace
  path: /instance_groups/name=zookeeper/name
  value: ensemble

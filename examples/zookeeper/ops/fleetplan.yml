- type: replace
  path: /releases/name=zookeeper
  value: {name: zookeeper, path: ../release}

- type: replace
  path: /cloud?
  value:
    provider: local
    azs: [{name: z1}, {name: z2}, {name: z3}]
    vm_types: [{name: default}, {name: large}]
    networks:
    - {name: default, cloud_properties: {subnet: 127.21.1.0/24}}
    - {name: private, cloud_properties: {subnet: 127.21.2.0/24}}

- type: replace
  path: /instance_groups/name=zookeeper/gates?
  value:
  - {name: quorum, zookeeper: {}, timeout: 2m}

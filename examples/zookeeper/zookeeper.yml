# A manifest as BOSH would take it. ops/fleetplan.yml adds what fleetplan needs.
name: zookeeper

releases:
- {name: zookeeper, version: latest}

stemcells:
- {alias: default, os: ubuntu-jammy, version: latest}

update:
  canaries: 2
  max_in_flight: 1
  canary_watch_time: 0-120000
  update_watch_time: 0-120000

instance_groups:
- name: zookeeper
  instances: 5
  azs: [z1, z2, z3]
  stemcell: default
  vm_type: default
  persistent_disk: 1024
  networks:
  - name: default
  jobs:
  - name: zookeeper
    release: zookeeper
    provides:
      conn: {shared: true}
    properties: {}

- name: smoke-tests
  lifecycle: errand
  instances: 1
  azs: [z1]
  stemcell: default
  vm_type: default
  networks:
  - name: default
  jobs:
  - name: smoke-tests
    release: zookeeper
    properties: {}

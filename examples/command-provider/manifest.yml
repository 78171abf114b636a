name: notes

cloud:
  provider: command
  run: ./provider
  env: {CLOUD: demo-cloud}
  vm_types:
  - {name: small, cloud_properties: {cores: 1}}
  - {name: large, cloud_properties: {cores: 4}}

instance_groups:
- name: store
  instances: 2
  vm_type: small
  persistent_disk: 1GB
  jobs:
  - name: notes
    version: "1"
    steps:
    - file: {dest: version, content: "1"}
    - name: log the machine on its disk
      run: pwd >>"$FLEETPLAN_DISK/machines"
      unless: grep -qxF "$PWD" "$FLEETPLAN_DISK/machines"
    live_version: {run: cat version}

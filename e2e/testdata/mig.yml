name: mig

instance_groups:
- name: workers
  instances: provider
  cloud: {provider: gce_mig, project: test-project, zone: test-region1-a, group: workers, timeout: 1m}
  pools:
  - command:
      drain: rm -f "$POOL/$FLEETPLAN_SERVER"
      enable: touch "$POOL/$FLEETPLAN_SERVER"
      members: ls "$POOL"

# What every environment shares. Environments change it only through their ops files.
name: orders

releases:
- {name: orders, path: release}

variables:
- {name: version, type: string, description: The build of order-api to run}
- {name: db_password, type: password}

connection: {become: true}

update:
  canaries: 1
  max_in_flight: 1
  canary_watch_time: 5s-3m
  update_watch_time: 0s-3m

instance_groups:
- name: api
  jobs:
  - name: order-api
    release: orders
    version: ((version))
    properties:
      db_password: ((db_password))

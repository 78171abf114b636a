# Twenty hosts behind two balancers, of which sixteen always serve.
- type: replace
  path: /instance_groups/name=api/hosts?
  value: ["api[01:20].example.com"]

- type: replace
  path: /instance_groups/name=api:before
  value: {name: lb, hosts: ["lb[1:2].example.com"]}

- type: replace
  path: /instance_groups/name=api/pools?
  value:
  - haproxy: {socket: /run/haproxy/admin.sock, backend: orders}
    run_on: lb

- type: replace
  path: /instance_groups/name=api/update?
  value: {max_in_flight: [2, 20%], min_available: 80%, min_healthy_time: 30s}

- type: replace
  path: /instance_groups/name=api/jobs/name=order-api/properties/db_host?
  value: db.example.com

- type: replace
  path: /instance_groups/name=api/jobs/name=order-api/properties/workers?
  value: 32

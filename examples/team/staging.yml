# Two hosts, no balancer, and chatty logs.
- type: replace
  path: /name
  value: orders-staging

- type: replace
  path: /instance_groups/name=api/hosts?
  value: ["api[1:2].staging.example.com"]

- type: replace
  path: /instance_groups/name=api/jobs/name=order-api/properties/db_host?
  value: db.staging.example.com

- type: replace
  path: /instance_groups/name=api/jobs/name=order-api/properties/log_level?
  value: debug

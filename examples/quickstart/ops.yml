# An ops file changes a manifest without editing it. This one releases version 1.1.
- type: replace
  path: /instance_groups/name=web/jobs/name=app/version
  value: "1.1"

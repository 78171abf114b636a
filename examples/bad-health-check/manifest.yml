name: orders

variables:
- {name: version, type: string, default: "1.10", description: Release of order-api to run}
- {name: watch_time, type: string, default: 0s-30s, description: How long a server may take to become healthy}

connection: {type: ssh, become: true}

update:
  canaries: 1
  max_in_flight: 5
  canary_watch_time: ((watch_time))
  update_watch_time: ((watch_time))
  min_healthy_time: 5s
  # One budget for the whole rollout, so a server that passes excuses none that failed.
  max_failures: 0
  min_available: 80%

instance_groups:
- name: lb
  hosts: [lb1.example.com, lb2.example.com]

- name: api
  hosts: ["api[01:30].example.com"]
  pools:
  - haproxy: {socket: /run/haproxy/admin.sock, backend: orders}
    run_on: lb
  jobs:
  - name: order-api
    version: ((version))
    properties: {port: 8080}
    steps:
    - name: install
      package: {name: order-api, version: ((version))}
      notify: [restart]
    - name: config
      template: {src: api.conf.tmpl, dest: /etc/order-api.conf, mode: "0644"}
      notify: [restart]
    handlers:
    - name: restart
      service: {name: order-api, state: restarted}
    health:
    - http: {url: "http://127.0.0.1:{{ .Properties.port }}/health"}
    live_version:
      http: {url: "http://127.0.0.1:{{ .Properties.port }}/status"}
      header: X-Version

# The deployment that most tests start from. They change it with ops files.
name: shop

variables:
- {name: version, type: string}

update:
  canaries: 1
  max_in_flight: 1
  canary_watch_time: 0s-2m
  update_watch_time: 0s-2m

instance_groups:
- name: lb
  hosts: [lb01]

- name: web
  hosts: [web01]
  pools:
  - haproxy: {socket: /run/haproxy/admin.sock, backend: web}
    run_on: lb
  jobs:
  - name: app
    version: ((version))
    drain:
    - {name: quiesce, run: checkpoint drain}
    steps:
    - name: config
      template:
        content: "version={{ .Job.Version }}\n"
        dest: /etc/app.conf
        mode: "0644"
        validate: testapp check %s
      notify: [restart]
    - {name: later, run: checkpoint step}
    handlers:
    - {name: restart, run: checkpoint handler testapp restart /etc/app.conf}
    health:
    - http: {url: "http://127.0.0.1:8080/health"}
    live_version:
      http: {url: "http://127.0.0.1:8080/"}
      header: X-Version

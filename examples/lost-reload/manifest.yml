name: edge

variables:
- {name: keepalive_timeout, type: string, default: 65s, description: How long nginx keeps an idle connection}

connection: {type: ssh, become: true}

update:
  canaries: 1
  max_in_flight: 10
  canary_watch_time: 0s-1m
  update_watch_time: 0s-1m
  # A reload takes no server out of service, so go on past failures. The run still exits 1.
  max_failures: 100%

instance_groups:
- name: web
  hosts: ["web[01:40].example.com"]
  jobs:
  - name: nginx
    properties:
      keepalive_timeout: ((keepalive_timeout))
    steps:
    - name: config
      template: {src: nginx.conf.tmpl, dest: /etc/nginx/nginx.conf, mode: "0644", validate: "nginx -t -c %s"}
      notify: [reload]
    - name: monitoring
      package: {name: prometheus-nginx-exporter}
    handlers:
    - name: reload
      run: nginx -s reload
    health:
    - http: {url: "http://127.0.0.1/health"}
    # The config prints its own digest, so this asks which one the running process has loaded.
    live_version:
      http: {url: "http://127.0.0.1/health"}
      header: X-Config-Digest
      expect: "{{ .Job.Digest }}"

name: kv

variables:
- {name: snapshot_count, type: int, default: 100000, description: Writes between snapshots}

connection: {type: ssh, become: true}

update:
  canaries: 1
  max_in_flight: 3   # an upper bound: the gate lets one of three go at a time

instance_groups:
- name: etcd
  hosts:
  - {name: etcd1, address: 192.0.2.11}
  - {name: etcd2, address: 192.0.2.12}
  - {name: etcd3, address: 192.0.2.13}
  gates:
  - name: quorum
    etcd: {url: "http://{{ .Instance.Address }}:2379"}
    timeout: 5m
  jobs:
  - name: etcd
    properties:
      snapshot_count: ((snapshot_count))
    steps:
    - name: config
      template: {src: etcd.env.tmpl, dest: /etc/default/etcd, mode: "0644"}
      notify: [restart]
    handlers:
    # The unit is not started until there is a quorum, which the first member of a new cluster cannot wait for.
    - name: restart
      run: systemctl stop etcd && systemctl start --no-block etcd
    # This asks about the process alone. Whether it is in sync is the gate's question.
    health:
    - tcp: "{{ .Instance.Address }}:2379"

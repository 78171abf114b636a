name: events

variables:
- {name: retention_hours, type: int, default: 168, description: How long a topic keeps messages by default}

connection: {type: ssh, become: true}

update:
  canaries: 1
  max_in_flight: 3   # an upper bound: the gate lets brokers go together only if every partition can spare them

instance_groups:
- name: kafka
  hosts: ["kafka[1:3].example.com"]
  gates:
  - name: in-sync
    kafka:
      bootstrap: ["kafka1.example.com:9092", "kafka2.example.com:9092", "kafka3.example.com:9092"]
      broker_id: "{{ .Instance.Index }}"   # the same as node.id
    run_on: kafka
    timeout: 30m                           # a broker may have much to catch up on
  jobs:
  - name: kafka
    properties:
      retention_hours: ((retention_hours))
    steps:
    - name: config
      template: {src: server.properties.tmpl, dest: /etc/kafka/server.properties, mode: "0644"}
      notify: [restart]
    handlers:
    - name: restart
      service: {name: kafka, state: restarted}
    # This passes long before the broker's replicas are back in sync.
    health:
    - tcp: 127.0.0.1:9092

# Replaces every Swarm worker that is not on its group's template. There is no job: a worker joins as it boots.
name: swarm

update:
  vm_strategy: create-swap-delete       # the substitute has joined before the old worker is drained
  canaries: 1
  max_in_flight: 1

instance_groups:
- name: managers
  hosts: ["manager[1:3]"]

- name: workers
  instances: provider
  cloud: {provider: command, run: ./provider}
  pools:
  - swarm: {drain_timeout: 2m}
    run_on: managers
  gates:
  - {name: joined, swarm: {}, run_on: managers, timeout: 10m}

pauses:
- name: rebalancer                      # it would move tasks about while workers come and go
  run_on: managers
  pause: {http: {method: POST, url: "http://127.0.0.1:9000/pause?ttl={{ .Pause.TTLSeconds }}"}}
  resume: {http: {method: POST, url: "http://127.0.0.1:9000/resume"}}
  then:
    http: {method: POST, url: "http://127.0.0.1:9000/rebalance", status: [202, 409]}
    where: {run: "docker node inspect self --format '{{.ManagerStatus.Leader}}' | grep -x true"}

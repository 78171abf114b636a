description: A ZooKeeper server that joins and leaves its ensemble by dynamic reconfiguration
version: "3.8"

properties:
  group: {type: string, default: zookeeper, description: The instance group that forms the ensemble}
  max_client_connections: {type: int, default: 60}

steps:
- name: peers                           # read only at a start, so a change restarts nothing
  template:
    dest: peers
    content: |
      {{ range index .Groups .Properties.group -}}
      server.{{ add .Index 1 }}={{ .Address }}:2888:3888:participant;{{ .Address }}:2181
      {{ end -}}
- name: settings
  notify: [restart]
  template:
    dest: settings
    content: |
      tickTime=500
      initLimit=40
      syncLimit=20
      maxClientCnxns={{ .Properties.max_client_connections }}
      reconfigEnabled=true
      standaloneEnabled=false
      skipACL=yes
      admin.enableServer=false
      4lw.commands.whitelist=ruok,srvr,mntr,conf,envi
- name: control script
  notify: [restart]
  file: {src: ctl, dest: ctl, mode: "0755"}

handlers:
- {name: restart, run: ./ctl restart}

stop:
- {name: leave, run: ./ctl leave}

health:                                 # up, with or without a quorum, which is the gate's business
- run: ./ctl ask ruok | grep imok
live_version:
  run: ./ctl ask envi
  regex: 'zookeeper\.version=(\d+\.\d+)'

name: coordination

variables:
- {name: snapshot_count, type: int}

update: {canaries: 1, max_in_flight: 3}

instance_groups:
- name: zookeeper
  hosts: [placeholder]
  gates:
  - name: quorum
    zookeeper: {address: "{{ .Instance.Address }}:2181"}
  jobs:
  - name: zookeeper
    properties: {snapshot_count: ((snapshot_count))}
    steps:
    - template: {content: "{{ .Instance.Index }}", dest: /srv/myid}
    - template:
        dest: /srv/zoo.cfg
        content: |
          tickTime=500
          initLimit=60
          syncLimit=60
          dataDir=/srv
          clientPort=2181
          admin.enableServer=false
          4lw.commands.whitelist=srvr,mntr,conf
          snapCount={{ .Properties.snapshot_count }}
          {{ range .Groups.zookeeper }}server.{{ .Index }}={{ .Address }}:2888:3888
          {{ end }}
      notify: [restart]
    handlers:
    - name: restart
      run: >-
        member java -Xmx64m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
        -cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar
        org.apache.zookeeper.server.quorum.QuorumPeerMain /srv/zoo.cfg

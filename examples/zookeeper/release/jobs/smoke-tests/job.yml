description: Writes a znode, reads it back and deletes it

properties:
  group: {type: string, default: zookeeper, description: The instance group that forms the ensemble}

steps:
- name: write and read
  env:
    SERVERS: '{{ index .Groups .Properties.group | pluck "Address" | join "," }}'
  run: |
    printf '%s\n' "create /smoke-$$ it-works" "get /smoke-$$" "delete /smoke-$$" quit |
      java -XX:TieredStopAtLevel=1 -cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar:/usr/share/java/commons-cli.jar \
        org.apache.zookeeper.ZooKeeperMain -server "$SERVERS" >smoke.log 2>&1
    grep -x it-works smoke.log || { tail smoke.log; exit 1; }

# Four "hosts" on this machine, each a folder in demo-hosts/ with a real process in it.
#
#   fleetplan deploy manifest.yml              start version 1.0
#   fleetplan deploy manifest.yml -o ops.yml   roll to version 1.1
#   fleetplan delete                           stop them (or wait ten minutes)
name: quickstart

variables:
- {name: greeting, type: string, default: hello}    # try -v greeting=hi

connection:
  type: local                           # for real hosts, ssh
  dir: "demo-hosts/{{ .Instance.Name }}"

update:
  canaries: 1                           # one goes first; if it fails, the rest are left alone
  max_in_flight: 2                      # then two at a time
  canary_watch_time: 1s-15s             # each has 15 seconds to become healthy
  update_watch_time: 0s-15s

instance_groups:
- name: web
  hosts: ["web[1:4]"]
  jobs:
  - name: app
    version: "1.0"
    properties: {greeting: ((greeting))}

    steps:
    - file: {dest: .gitignore, content: "*\n"}
    - name: app
      notify: [restart]                 # only if the file changes
      template:
        dest: app.sh
        content: |
          # Answers questions for ten minutes, or until the pid file is gone or names another.
          echo $$ >pid
          ticks=3000
          while read -r owner <pid && [ "$owner" = $$ ]; do
            for question in question.*; do
              [ -f "$question" ] && [ ! -s "$question" ] &&
                echo {{ shellQuote .Properties.greeting }} from version {{ shellQuote .Job.Version }} >"$question"
            done
            sleep 0.2
            [ $((ticks -= 1)) -gt 0 ] || rm pid
          done
    - name: client
      file:
        dest: ask.sh
        content: |
          # Leaves an empty file, and prints what the running process writes in it.
          trap 'rm -f question.$$' EXIT
          : >question.$$
          until [ -s question.$$ ]; do
            [ -f pid ] || { echo "not running"; exit 1; }
            sleep 0.1
          done
          cat question.$$

    handlers:
    - name: restart
      run: rm -f pid; sh app.sh >app.log 2>&1 &
    stop:
    - {name: stop, run: rm -f pid}

    health:
    - run: sh ask.sh
    live_version:                       # success means that the process itself said so
      run: sh ask.sh
      regex: 'version (\S+)$'

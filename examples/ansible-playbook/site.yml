- name: Configure the site
  hosts: webservers
  become: true
  gather_facts: false
  tasks:
  - name: Write the nginx site
    ansible.builtin.template:
      src: site.conf.j2
      dest: /etc/nginx/conf.d/site.conf
      mode: "0644"

  # Not a handler: Ansible would skip that on a rerun that finds the file right.
  - name: Reload nginx
    ansible.builtin.command: nginx -s reload

# ansible-playbook -i INVENTORY site.yml -e coppice_package=/path/to/coppice.deb
- name: Run the web application under Coppice
  hosts: all
  become: true
  serial: 25%
  roles:
    - role: coppice
      coppice_supervisor:
        metrics: 127.0.0.1:9754
      coppice_pools:
        web:
          command: [/srv/web/server]
          user: www-data
          workers: 4
          listen: ["127.0.0.1:8080"]
          memory: {max: 512M}
